/* Lanes: what a bounded object pool has instead of lists in the threads' caches.
 *
 * Its bound is exact, so any thread must be able to fetch any free object, and without a system
 * call. A lane is therefore a list under a latch. Threads that meet in one move apart. */
#ifndef MTP_LANES_H
#define MTP_LANES_H

#include "bound.h"
#include "cache.h"

/* Guarded by its latch, under which its objects also take and leave their places. */
struct lane {
    struct latch latch;
    size_t count; /* at most two full batches */
    size_t batch; /* smaller than the full one while its objects would pin spans */
    void *objects[];
};

struct shape {
    size_t lane_count; /* a power of two */
    size_t lane_bytes, full_batch;
};

struct lanes {
    struct ring link; /* among those of all pools */
    struct bucket *bucket;
    struct bound *bound;
    struct shape shape;
    char *first;
    /* Held by a thread that found no place left. Lanes then only empty, so one pass over them
     * leaves no place taken but those of live objects. */
    struct latch starving;
};

EXTERN THREAD_LOCAL size_t mtp_my_lane;

/* In `memory`, which is this many bytes. An object in a lane keeps its place in the bound. */
size_t mtp_lanes_bytes(size_t object_size, size_t max);
struct lanes *mtp_lanes_open(void *memory, struct bucket *bucket, struct bound *bound);
/* They must be empty. */
void mtp_lanes_close(struct lanes *lanes);

/* NULL without memory; or at the bound, and then it sets `at_max`. */
void *mtp_lanes_take(struct lanes *lanes, bool *at_max);
/* The object must have passed mtp_block_check. */
void mtp_lanes_give(struct lanes *lanes, void *object);

void mtp_lanes_empty(struct lanes *lanes);
size_t mtp_lanes_live_objects(struct lanes *lanes);

/* ---- The same two calls, when this thread's lane is free and will do ---- */

ALWAYS_INLINE struct lane *lane_at(const struct lanes *lanes, size_t number)
{
    return (struct lane *)(void *)(lanes->first + number * lanes->shape.lane_bytes);
}

ALWAYS_INLINE struct lane *my_lane(const struct lanes *lanes)
{
    return lane_at(lanes, mtp_my_lane & (lanes->shape.lane_count - 1));
}

/* False, too, while a reserve waits to decay, which takes the longer way. */
ALWAYS_INLINE bool lanes_pop(const struct lanes *lanes, void **object)
{
    struct lane *lane = my_lane(lanes);
    if (unlikely(shard_awaits_ticks() || !try_latch(&lane->latch)))
        return false;
    bool popped = lane->count > 0;
    if (likely(popped)) {
        *object = lane->objects[--lane->count];
        *(mtpool_word *)*object = 0;
    }
    unlatch(&lane->latch);
    return popped;
}

/* False, too, if the object is marked free already. */
ALWAYS_INLINE bool lanes_push(const struct lanes *lanes, void *object)
{
    struct lane *lane = my_lane(lanes);
    if (unlikely(*(mtpool_word *)object == free_mark(object) || !try_latch(&lane->latch)))
        return false;
    bool pushed = lane->count < 2 * lane->batch && !PEEK(lanes->starving.held);
    if (likely(pushed)) {
        *(mtpool_word *)object = free_mark(object);
        lane->objects[lane->count++] = object;
    }
    unlatch(&lane->latch);
    return pushed;
}

/* ---- The lanes of all pools ---- */

void mtp_lanes_empty_all(void);
size_t mtp_lanes_idle_bytes(void);
void mtp_lanes_lock_for_fork(bool take);

#endif
