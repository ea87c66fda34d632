/* The time of single calls, while a heap fills, churns and empties, twice over.
 *
 * An allocation is timed with the first write to its block: the page fault costs the program the
 * same, whether the allocator takes it or leaves it to the caller. */
#include "harness/door.h"
#include "workloads.h"

constexpr int THREADS = 2;
constexpr int USUAL_BLOCKS = 150000;
constexpr int CYCLES = 2;
constexpr int BIN_NS = 10;
constexpr int BINS = 100000;

struct histogram {
    uint64_t calls;
    uint32_t bins[BINS]; /* the last also takes everything beyond it */
};

INLINE void record(struct histogram *histogram, uint64_t started_ns)
{
    uint64_t ns = now_ns() - started_ns;
    histogram->calls++;
    histogram->bins[ns / BIN_NS < BINS ? ns / BIN_NS : BINS - 1]++;
}

INLINE void *timed_alloc(struct histogram *histogram, size_t size)
{
    uint64_t started_ns = now_ns();
    void *block = new_block(size, size);
    record(histogram, started_ns);
    return block;
}

INLINE void timed_free(struct histogram *histogram, void *block)
{
    size_t size = *(volatile uintptr_t *)block;
    uint64_t started_ns = now_ns();
    door_free(block, size);
    record(histogram, started_ns);
}

static void time_calls(struct worker *worker)
{
    struct histogram *histogram = (struct histogram *)worker->shared + worker->index;
    const struct sizes sizes = size_range(8);
    size_t count = live_count(USUAL_BLOCKS);
    void **blocks = map_zeroed(count * sizeof *blocks);
    uint64_t random = worker->seed;

    meet();
    for (size_t cycle = 0, cycles = work_count(CYCLES); cycle < cycles; cycle++) {
        for (size_t i = 0; i < count; i++)
            blocks[i] = timed_alloc(histogram, random_size(&random, sizes));
        for (size_t step = 0; step < count; step++) {
            void **slot = &blocks[random_below(&random, count)];
            timed_free(histogram, *slot);
            *slot = timed_alloc(histogram, random_size(&random, sizes));
        }
        for (size_t i = 0; i < count; i++)
            timed_free(histogram, blocks[i]);
    }
}

/* The time that one call in `rarity` exceeds. */
static double tail_ns(const struct histogram *histograms, unsigned rarity)
{
    uint64_t slower = 0;
    size_t bin = BINS;
    while (slower <= THREADS * histograms[0].calls / rarity) {
        bin--;
        for (int i = 0; i < THREADS; i++)
            slower += histograms[i].bins[bin];
    }
    return (double)(bin + 1) * BIN_NS;
}

void run_latency()
{
    struct histogram *histograms = map_zeroed(THREADS * sizeof *histograms);
    run_workers(THREADS, time_calls, histograms);
    report("p50", tail_ns(histograms, 2));
    report("p99.9", tail_ns(histograms, 1000));
    report("p99.99", tail_ns(histograms, 10000));
    report("p99.999", tail_ns(histograms, 100000));
}
