/* Which batch sizes a sweep tries, and what it makes of their results. */
#ifndef STRESS_SWEEP_H
#define STRESS_SWEEP_H

#include "outcome.h"

constexpr int MOST_CONTENDERS = 9;

struct advice {
    const struct result *best;    /* `auto`, unless a fixed batch beat it beyond noise */
    const struct result *present; /* what the environment asks for */
    const struct result *automatic;
};

/* Sets the contender of each result, and returns their count. */
uint32_t sweep_plan(struct result *results);
struct advice sweep_advise(const struct result *results, size_t count, size_t present_batch);

#endif
