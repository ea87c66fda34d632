/* The spy is a library that the runner preloads to count calls. It is absent from timed runs. */
#ifndef BENCH_SPY_H
#define BENCH_SPY_H

/* Turns counting on for the timed part of a workload. */
__attribute__((weak)) void spy_watch(bool on);

#endif
