/* The report on stdout, as text or JSON. */
#ifndef STRESS_REPORT_H
#define STRESS_REPORT_H

#include "outcome.h"

void report_pass(const struct options *options, const struct result *results, size_t count);
/* Says what went wrong, and which command repeats it. */
void report_failure(const struct options *options, const struct result *result);

#endif
