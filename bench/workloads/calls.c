/* One kind of call at a time: take a set of blocks through it, give them back, and repeat. */
#include "harness/door.h"
#include "workloads.h"

enum call { CONSTANT, VARIABLE, CALLOC, REALLOC, ALIGNED, ABOVE_128 };
constexpr int USUAL_BLOCKS = 50;
constexpr int CONSTANT_SIZE = 48;
constexpr int ALIGNMENT = 32;
constexpr int LARGEST_ABOVE_128 = 1024;

/* Every block holds its size in its first word. */
INLINE void *take(enum call call, uint64_t *random, struct sizes sizes)
{
    size_t size = random_size(random, sizes);
    switch (call) {
    case CONSTANT:
        return new_block(CONSTANT_SIZE, CONSTANT_SIZE);
    case VARIABLE:
        return new_block(size, size);
    case CALLOC:
        return written(door_calloc(size), size, size);
    case REALLOC: /* as a buffer that outgrows its first guess */
        return written(door_realloc(new_block(8 + size / 4, 0), size), size, size);
    case ALIGNED:
        size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        return written(door_aligned_alloc(ALIGNMENT, size), size, size);
    default:
        return written(door_alloc_any(size), size, size);
    }
}

INLINE size_t give_back(enum call call, void *block)
{
    size_t size = *(uintptr_t *)block;
    if (call == CONSTANT)
        door_free(block, CONSTANT_SIZE);
    else if (call == VARIABLE || call == CALLOC)
        door_free(block, size);
    else
        door_free_any(block);
    return size;
}

struct plan {
    size_t count, sets;
    void **blocks;
};

static struct plan make_plan(const struct worker *worker, size_t operations)
{
    size_t count = live_count(USUAL_BLOCKS);
    return (struct plan){count, work_count(operations / worker->threads / count),
                         map_zeroed(count * sizeof(void *))};
}

INLINE void repeat(struct worker *worker, enum call call, size_t operations, struct sizes sizes)
{
    const struct plan plan = make_plan(worker, operations);
    uint64_t random = worker->seed;
    uint64_t sum = 0;

    start_clock(worker);
    for (size_t set = 0; set < plan.sets; set++) {
        for (size_t i = 0; i < plan.count; i++)
            plan.blocks[i] = take(call, &random, sizes);
        for (size_t i = 0; i < plan.count; i++)
            sum += give_back(call, plan.blocks[i]);
    }
    stop_clock(worker, plan.sets * plan.count, sum);
}

#define DEFINE_CALL(name, call, operations, sizes)                                                 \
    static void repeat_##name(struct worker *worker)                                               \
    {                                                                                              \
        repeat(worker, call, operations, sizes);                                                   \
    }                                                                                              \
                                                                                                   \
    void run_##name()                                                                              \
    {                                                                                              \
        time_workers(thread_count(2), repeat_##name, nullptr);                                     \
    }

static const struct sizes above_128 = {LARGEST_SIZE + 1, LARGEST_ABOVE_128 - LARGEST_SIZE};

DEFINE_CALL(constant_size, CONSTANT, 8000000, size_range(8))
DEFINE_CALL(variable_size, VARIABLE, 5000000, size_range(8))
DEFINE_CALL(calloc, CALLOC, 4000000, size_range(8))
DEFINE_CALL(realloc, REALLOC, 2000000, size_range(16))
DEFINE_CALL(aligned, ALIGNED, 2000000, size_range(8))
DEFINE_CALL(above_128, ABOVE_128, 3000000, above_128)

static void repeat_batch(struct worker *worker)
{
    const struct plan plan = make_plan(worker, 8000000);
    uint64_t sum = 0;

    start_clock(worker);
    for (size_t set = 0; set < plan.sets; set++) {
        if (door_alloc_batch(CONSTANT_SIZE, plan.count, plan.blocks) != plan.count)
            fail("out of memory");
        for (size_t i = 0; i < plan.count; i++)
            sum += *(uintptr_t *)written(plan.blocks[i], CONSTANT_SIZE, i);
        door_free_batch(CONSTANT_SIZE, plan.count, plan.blocks);
    }
    stop_clock(worker, plan.sets * plan.count, sum);
}

void run_batch()
{
    time_workers(thread_count(2), repeat_batch, nullptr);
}
