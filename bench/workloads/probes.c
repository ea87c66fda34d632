/* The memory probes for small blocks. Each reports one figure, from what the kernel holds;
 * none asks the allocator to give anything back. */
#include <sys/mman.h>

#include "list.h"
#include "workloads.h"

constexpr int HEAP_BYTES = 256 * MIB;
constexpr int SPIKE_BYTES = 460 * MIB;
constexpr int SURVIVORS = 200;
constexpr int PARKED_BLOCKS = 200;

/* Returns a chain of blocks of one size, in front of `rest`. */
static void *chain(size_t size, size_t count, void *rest)
{
    while (count-- > 0)
        rest = new_block(size, (uintptr_t)rest);
    return rest;
}

static void free_chain(size_t size, void *block)
{
    while (block)
        block = (void *)consume(block, size);
}

static double held_after(size_t seconds_with_one_thread)
{
    size_t ms = work_count(wait_seconds(seconds_with_one_thread) * 1000);
    sleep_until(now_ns() + (uint64_t)ms * MS_NS);
    return held_mib();
}

/* Bytes held per byte asked for, with as many blocks of each multiple of 8. */
void run_density()
{
    size_t sets = live_count(HEAP_BYTES / (16 * 68));
    size_t asked = 0;
    void *blocks = nullptr;
    double before = held_mib();
    for (size_t set = 0; set < sets; set++) {
        for (size_t size = 8; size <= LARGEST_SIZE; size += 8) {
            blocks = chain(size, 1, blocks);
            asked += size;
        }
    }
    report("value", (held_mib() - before) * MIB / (double)asked);
}

/* MiB held 3 s after a spike is freed. */
void run_spike()
{
    const struct sizes sizes = node_sizes();
    uint64_t random = options.variant;
    free_list(build_list(live_count(SPIKE_BYTES / mean_size(sizes)), &random, sizes));
    report("value", held_after(3));
}

/* MiB held a while after a spike is freed in random order, but for a few blocks. */
void run_survivors()
{
    const struct sizes sizes = node_sizes();
    uint64_t random = options.variant;
    size_t count = live_count(SPIKE_BYTES / mean_size(sizes));
    uint32_t *order = shuffled_indexes(count, ~random);
    void **nodes = map_zeroed(count * sizeof *nodes);

    for (size_t i = 0; i < count; i++)
        nodes[i] = new_node(random_size(&random, sizes));
    for (size_t i = SURVIVORS; i < count; i++)
        free_list(nodes[order[i]]);
    munmap(order, count * sizeof *order);
    munmap(nodes, count * sizeof *nodes);
    report("value", held_after(15));
}

/* Peak bytes held over live bytes, as the whole heap moves from one size to the next. */
void run_phases()
{
    size_t bytes = live_count(HEAP_BYTES);
    double before = held_mib();
    double peak = 0;
    for (size_t size = 32; size <= LARGEST_SIZE; size += 32) {
        void *blocks = chain(size, bytes / size, nullptr);
        double held = held_mib();
        peak = held > peak ? held : peak;
        free_chain(size, blocks);
    }
    report("value", (peak - before) * MIB / (double)bytes);
}

static void work_and_park(struct worker *worker)
{
    const double *before = worker->shared;
    for (size_t size = 8; size <= LARGEST_SIZE; size += 8)
        free_chain(size, chain(size, varied(PARKED_BLOCKS), nullptr));
    meet();
    if (worker->index == 0)
        report("value", (held_after(0) - *before) * 1024 / worker->threads);
    meet();
}

/* KiB held for each parked thread, its stack included. */
void run_parked()
{
    double before = held_mib();
    run_workers(thread_count((unsigned)live_count(1000)), work_and_park, &before);
}
