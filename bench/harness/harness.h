/* What every workload shares: its inputs, its threads, the clock and the report. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <stddef.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline, unused))

constexpr int KIB = 1024;
constexpr int MIB = 1024 * KIB;
constexpr int PAGE = 4 * KIB;
constexpr int CACHE_LINE = 64;
constexpr int MS_NS = 1000000;
constexpr int SECOND_NS = 1000 * MS_NS;
constexpr int LARGEST_SIZE = 128;

/* ---- Inputs ---- */

extern struct options {
    unsigned variant; /* 0 is the published input; any other changes every size and count */
    unsigned threads; /* 0 leaves it to the workload */
    double live;      /* scales the live set */
    double work;      /* scales the number of operations */
    bool idle_thread; /* the process has a second thread from the start, which does nothing */
} options;

struct sizes {
    uint32_t smallest, choices;
};

/* The count itself in variant 0; else, from half of it to half as much again. */
size_t varied(size_t count);
/* How many blocks to keep, and how often to repeat: both at least 1. */
size_t live_count(size_t usual);
size_t work_count(size_t usual);
unsigned thread_count(unsigned usual);
/* How long a memory probe waits. An allocator has less time where it may use a thread itself. */
size_t wait_seconds(size_t with_one_thread);
/* From `smallest` to 128 in variant 0; else a part of that range. */
struct sizes size_range(uint32_t smallest);

INLINE size_t mean_size(struct sizes sizes)
{
    return sizes.smallest + sizes.choices / 2;
}

/* Knuth's MMIX generator. It takes two multiplications a number, and so hides no allocator. */
INLINE uint32_t random_below(uint64_t *state, size_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 32) * bound >> 32);
}

INLINE size_t random_size(uint64_t *state, struct sizes sizes)
{
    return sizes.smallest + random_below(state, sizes.choices);
}

/* ---- Threads ---- */

struct worker {
    unsigned index, threads;
    uint64_t seed;
    void *shared;
    uint64_t started_ns, stopped_ns, operations, checksum;
};

/* Starts a thread that sleeps until the process ends, and never allocates. */
void start_idle_thread();
/* Runs `body` on that many threads. */
void run_workers(unsigned threads, void (*body)(struct worker *), void *shared);
/* The same, and reports the time per operation. Each calls start_clock, then stop_clock. */
void time_workers(unsigned threads, void (*body)(struct worker *), void *shared);
/* Waits for all the other workers. */
void meet();
void start_clock(struct worker *worker);
/* An operation is one block, allocated and freed. The checksum sums what was read from blocks, and
 * must come out the same on every allocator. */
void stop_clock(struct worker *worker, uint64_t operations, uint64_t checksum);

/* ---- The system ---- */

uint64_t now_ns();
void sleep_until(uint64_t ns);
/* Memory for a workload's own tables, which no allocator should be charged for. */
void *map_zeroed(size_t bytes);
/* The numbers below `count` in random order, in memory from map_zeroed. */
uint32_t *shuffled_indexes(size_t count, uint64_t seed);
/* How long a cache line takes from one core to another just now; 0 if there is only one. */
double hop_ns();
double resident_mib();
double peak_resident_mib();
/* The resident size, and the released parts of huge pages that the kernel still holds. Only root
 * can see those; anyone else gets the resident size. */
double held_mib();

/* Prints one result for the runner. */
void report(const char *name, double value);
[[noreturn]] void fail(const char *reason);

#endif
