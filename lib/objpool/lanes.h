/* Lanes: what a bounded object pool has instead of lists in the threads' caches.
 *
 * Its bound is exact, so any thread must be able to fetch any free object, and without a system
 * call. A lane is therefore a list under a latch. Threads that meet in a lane move apart.
 *
 * A single pop or push needs only the latch. All else needs the pool's lock first, so at most one
 * thread ever waits for a pool's latches, and the others sleep. */
#ifndef MTP_LANES_H
#define MTP_LANES_H

#include "store.h"

/* Guarded by its latch. An object in a lane keeps its place in the bound. */
struct lane {
    struct latch latch;
    size_t count; /* at most two full batches; others peek at it */
    size_t batch; /* smaller than the full one while its objects would pin spans */
    void *objects[];
};

struct lanes {
    struct link link; /* among those of all pools */
    mtpool_objpool *pool;
    size_t lane_count; /* a power of two */
    size_t lane_bytes, full_batch;
    char *first;
    size_t trim_steps; /* atomic: odd while a trim is emptying them */
};

EXTERN THREAD_LOCAL size_t mtp_my_lane;

/* The lanes for a pool, but for where they are; and how many bytes they need, with that record. */
struct lanes mtp_lanes_plan(size_t object_size, size_t max);
size_t mtp_lanes_bytes(const struct lanes *plan);

/* ---- A pop and a push, when this thread's lane is free and will do ---- */

ALWAYS_INLINE struct lane *lane_at(const struct lanes *lanes, size_t number)
{
    return (struct lane *)(void *)(lanes->first +
                                   (number & (lanes->lane_count - 1)) * lanes->lane_bytes);
}

/* NULL if there is none. */
ALWAYS_INLINE void *pop_latched(struct lane *lane)
{
    if (unlikely(lane->count == 0))
        return nullptr;
    void *object = lane->objects[lane->count - 1];
    POKE(lane->count, lane->count - 1);
    clear_mark(object);
    return object;
}

/* The count comes last, so that a fork at any moment leaves the child a lane that is whole. */
ALWAYS_INLINE void push_latched(struct lane *lane, void *object)
{
    set_mark(object);
    lane->objects[lane->count] = object;
    __atomic_store_n(&lane->count, lane->count + 1, __ATOMIC_RELEASE);
}

/* This thread's lane; or NULL, and then the thread will try the next one. */
ALWAYS_INLINE struct lane *try_my_lane(const struct lanes *lanes)
{
    struct lane *lane = lane_at(lanes, mtp_my_lane);
    if (latch_try(&lane->latch))
        return lane;
    mtp_my_lane++;
    return nullptr;
}

ALWAYS_INLINE bool lanes_pop(const struct lanes *lanes, void **object)
{
    struct lane *lane = try_my_lane(lanes);
    if (!lane)
        return false;
    *object = pop_latched(lane);
    latch_drop(&lane->latch);
    return *object != nullptr;
}

/* False, too, if the object is marked free already. */
ALWAYS_INLINE bool lanes_push(const struct lanes *lanes, void *object)
{
    struct lane *lane = unlikely(is_marked(object)) ? nullptr : try_my_lane(lanes);
    if (!lane)
        return false;
    bool has_room = lane->count < 2 * lane->batch;
    if (likely(has_room))
        push_latched(lane, object);
    latch_drop(&lane->latch);
    return has_room;
}

/* ---- The lanes of all pools, from inside the gate ---- */

void mtp_lanes_empty_all();
size_t mtp_lanes_held_bytes();
/* In a forked child whose pool has been mended, and has taken their objects back. */
void mtp_lanes_mend();
/* In a forked child: drops the latches of threads that are gone. */
void mtp_lanes_forget_other_threads();

#endif
