/* The memory probes for blocks of every size. Like those of probes.c, they never ask for a trim. */
#include <sys/mman.h>

#include "spread.h"
#include "workloads.h"

constexpr int THINNED_BYTES = 400 * MIB;
constexpr int BURST_BYTES = 200 * MIB;
constexpr int BURSTS = 4;
constexpr int SHIFTS = 4;
constexpr int TICKS_PER_SECOND = 100;
constexpr int WAIT_SECONDS = 15;

#define SMALL_SIZES SIZES_BETWEEN(32, 128)

/* What a process does in each tick of its wait. */
struct traffic {
    size_t requests, blocks_each;
    struct spread sizes;
};

#define IDLE ((struct traffic){})
#define LIGHT_TRAFFIC ((struct traffic){1, 100, USUAL_SIZES})
/* So few blocks at once that a thread's cache serves them all, and no slow path runs. */
#define CACHED_TRAFFIC ((struct traffic){200, 10, SMALL_SIZES})

static double held_after_waiting(struct traffic traffic, uint64_t *random)
{
    uint64_t started_ns = now_ns();
    size_t ticks = work_count(wait_seconds(WAIT_SECONDS) * TICKS_PER_SECOND);
    for (size_t tick = 1; tick <= ticks; tick++) {
        for (size_t request = 0; request < traffic.requests; request++) {
            void *blocks = nullptr;
            for (size_t i = 0; i < traffic.blocks_each; i++)
                blocks = new_filled(draw_size(random, traffic.sizes), (uintptr_t)blocks);
            free_chain_any(blocks);
        }
        sleep_until(started_ns + (uint64_t)tick * (SECOND_NS / TICKS_PER_SECOND));
    }
    return held_mib();
}

/* MiB held beyond the live bytes, after all but one block in `rarity` are freed in random order. */
static void thin(struct spread sizes, size_t rarity, struct traffic traffic)
{
    uint64_t random = options.variant;
    size_t bytes = live_count(THINNED_BYTES);
    size_t table_bytes = (bytes / sizes.smallest + 1) * sizeof(void *);
    void **blocks = map_zeroed(table_bytes);
    size_t count = 0;
    size_t live = 0;
    while (live < bytes) {
        size_t size = draw_size(&random, sizes);
        blocks[count++] = new_filled(size, size);
        live += size;
    }

    uint32_t *order = shuffled_indexes(count, ~random);
    for (size_t i = count / rarity; i < count; i++)
        live -= consume_any(blocks[order[i]]);
    munmap(order, count * sizeof *order);
    munmap(blocks, table_bytes);
    report("value", held_after_waiting(traffic, &random) - (double)live / MIB);
}

void run_thinned_buffers()
{
    thin(BUFFER_SIZES, 50, IDLE);
}

void run_thinned_mixed()
{
    thin(USUAL_SIZES, 1000, LIGHT_TRAFFIC);
}

void run_thinned_small()
{
    thin(SMALL_SIZES, 2000, IDLE);
}

/* Returns a chain of blocks whose sizes add up to `bytes`, or to less than one block more. */
static void *fill(size_t bytes, struct spread sizes, uint64_t *random)
{
    void *blocks = nullptr;
    for (size_t live = 0, size; live < bytes; live += size) {
        size = draw_size(random, sizes);
        blocks = new_filled(size, (uintptr_t)blocks);
    }
    return blocks;
}

/* MiB held, after bursts that follow each other so quickly that keeping their pages would pay. */
static void burst_and_wait(struct traffic traffic)
{
    uint64_t random = options.variant;
    for (int burst = 0; burst < BURSTS; burst++)
        free_chain_any(fill(live_count(BURST_BYTES), SMALL_SIZES, &random));
    report("value", held_after_waiting(traffic, &random));
}

void run_idle_after()
{
    burst_and_wait(IDLE);
}

void run_busy_after()
{
    burst_and_wait(CACHED_TRAFFIC);
}

/* Peak bytes held over live bytes, as the whole heap moves between small blocks and buffers. */
void run_shifts()
{
    uint64_t random = options.variant;
    size_t bytes = live_count(BURST_BYTES);
    double before = held_mib();
    double peak = 0;
    for (int shift = 0; shift < SHIFTS; shift++) {
        void *blocks = fill(bytes, shift % 2 ? BUFFER_SIZES : SMALL_SIZES, &random);
        double held = held_mib();
        peak = held > peak ? held : peak;
        free_chain_any(blocks);
    }
    report("value", (peak - before) * MIB / (double)bytes);
}
