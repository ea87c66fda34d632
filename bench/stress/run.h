/* One run of the load, in a process of its own: threads, their turnover, forks, the accounts. */
#ifndef STRESS_RUN_H
#define STRESS_RUN_H

#include "outcome.h"

#include <sys/types.h>

/* Starts that process, which ends if this one does. Returns its id, or -1 with errno. */
pid_t run_start(const struct options *options, const struct contender *contender,
                struct outcome *outcome);

#endif
