/* What one run is of, and what came of it. */
#ifndef STRESS_OUTCOME_H
#define STRESS_OUTCOME_H

#include "options.h"

#include <stdatomic.h>

constexpr int PERIODS = 10;

struct contender {
    enum allocator allocator; /* never ON_BOTH */
    bool sets_batch;
    size_t batch;
    char name[24];
};

/* report.c names each of these. NAN means that a figure does not apply. */
enum figure {
    SPEED,
    OPERATIONS,
    CROSS_PERCENT,
    P99_NS,
    P999_NS,
    P9999_NS,
    PEAK_RESIDENT,
    CACHED,
    REFILLS,
    FLUSHES,
    LOCK_WAITS,
    THREADS_STARTED,
    FORKS,
    EVICTIONS,
    REFUSALS,
    FIGURES
};

/* Shared between the process that runs the load and the one that watches it. */
struct outcome {
    atomic_uint_least64_t started_ns; /* 0 until every thread has filled its live set */
    atomic_uint_least64_t operations;
    atomic_uint_least64_t heartbeat; /* moves while the run is set up or wound down */
    atomic_flag failed;              /* the first to set it writes `failure` */
    char failure[256];
    double figures[FIGURES];
    double resident[PERIODS]; /* the peak in each tenth of the run */
};

/* A contender's median run, or the run that failed, and the range of speeds over its rounds. */
struct result {
    struct contender contender;
    const struct outcome *outcome;
    double slowest, fastest;
};

#endif
