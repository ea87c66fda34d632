/* Watches a run from outside, so that a crash or a deadlock still ends in a report. */
#ifndef STRESS_WATCH_H
#define STRESS_WATCH_H

#include "outcome.h"

/* Runs the load once, showing progress under `label`. The outcome, in shared memory, starts as
 * zeroes. Returns whether the run passed. */
bool watch_run(const struct options *options, const struct contender *contender, const char *label,
               struct outcome *outcome);

#endif
