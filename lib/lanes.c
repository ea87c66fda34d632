#include "lanes.h"

#include "os.h"
#include "registry.h"

#define MOST_LANES 16
#define LEAST_OBJECTS_PER_LANE 8
#define LANE_ALIGNMENT ((size_t)2 * CACHE_LINE) /* lines are fetched in pairs */

static struct lock lock = LOCK_INIT(RANK_LANES);
static struct ring all = {&all, &all};

THREAD_LOCAL size_t mtp_my_lane;

static struct shape shape_for(size_t object_size, size_t max)
{
    size_t batch = min_size(mtp_batch_first(object_size, true), max);
    size_t count = min_size(min_size(mtp_shard_count(), MOST_LANES), max / LEAST_OBJECTS_PER_LANE);
    while (!is_power_of_two(count))
        count++;
    return (struct shape){
        .lane_count = count,
        .lane_bytes = round_up(sizeof(struct lane) + 2 * batch * sizeof(void *), LANE_ALIGNMENT),
        .full_batch = batch,
    };
}

size_t mtp_lanes_bytes(size_t object_size, size_t max)
{
    struct shape shape = shape_for(object_size, max);
    return sizeof(struct lanes) + LANE_ALIGNMENT + shape.lane_count * shape.lane_bytes;
}

struct lanes *mtp_lanes_open(void *memory, struct bucket *bucket, struct bound *bound)
{
    struct lanes *lanes = memory;
    *lanes = (struct lanes){
        .bucket = bucket,
        .bound = bound,
        .shape = shape_for(bucket->size, bound->max),
        .first = (char *)round_up((uintptr_t)(lanes + 1), LANE_ALIGNMENT),
    };
    for (size_t i = 0; i < lanes->shape.lane_count; i++) {
        struct lane *lane = lane_at(lanes, i);
        /* A pool made in another fork handler is held like the rest. */
        *lane = (struct lane){.latch = {mtp_forking}, .batch = lanes->shape.full_batch};
        if (bucket->is_reserved)
            mtp_os_touch(lane, lanes->shape.lane_bytes);
    }
    mtp_lock(&lock);
    ring_append(&all, &lanes->link);
    mtp_unlock(&lock);
    return lanes;
}

void mtp_lanes_close(struct lanes *lanes)
{
    mtp_lock(&lock);
    ring_remove(&lanes->link);
    mtp_unlock(&lock);
}

/* ---- One lane, under its latch ---- */

static void refill(struct lanes *lanes, struct lane *lane, bool *at_max)
{
    lane->batch = lanes->shape.full_batch;
    size_t wanted = PEEK(lanes->starving.held) ? 1 : lane->batch;
    size_t places = bound_take(lanes->bound, wanted, lanes->shape.lane_count);
    *at_max = places == 0;
    if (places > 0)
        lane->count = mtp_pool_take(ledger_of(my_cache()), lanes->bucket, lane->objects, places,
                                    WITHIN_LIMIT);
    bound_leave(lanes->bound, places - lane->count);
}

static void flush(struct lanes *lanes, struct lane *lane, size_t kept)
{
    size_t count = lane->count - kept;
    if (count == 0)
        return;
    if (mtp_pool_give(ledger_of(my_cache()), lanes->bucket, lane->objects, count) == STRAYS)
        lane->batch = max_size(lane->batch / 2, 1);
    bound_leave(lanes->bound, count);
    memmove(lane->objects, lane->objects + count, kept * sizeof *lane->objects);
    lane->count = kept;
}

/* ---- Objects ---- */

static struct lane *enter(const struct lanes *lanes)
{
    for (size_t tries = 0; tries < lanes->shape.lane_count; tries++, mtp_my_lane++)
        if (try_latch(&my_lane(lanes)->latch))
            return my_lane(lanes);
    mtp_latch(&my_lane(lanes)->latch);
    return my_lane(lanes);
}

static void *take(struct lanes *lanes, bool *at_max)
{
    struct lane *lane = enter(lanes);
    if (unlikely(lane->count == 0))
        refill(lanes, lane, at_max);
    void *object = lane->count > 0 ? lane->objects[--lane->count] : NULL;
    unlatch(&lane->latch);
    if (object)
        *(mtpool_word *)object = 0;
    return object;
}

void *mtp_lanes_take(struct lanes *lanes, bool *at_max)
{
    *at_max = false;
    void *object = take(lanes, at_max);
    if (likely(!*at_max))
        return object;
    mtp_latch(&lanes->starving);
    mtp_lanes_empty(lanes);
    object = take(lanes, at_max);
    unlatch(&lanes->starving);
    return object;
}

void mtp_lanes_give(struct lanes *lanes, void *object)
{
    *(mtpool_word *)object = free_mark(object);
    struct lane *lane = enter(lanes);
    if (unlikely(lane->count >= 2 * lane->batch))
        flush(lanes, lane, lane->batch);
    lane->objects[lane->count++] = object;
    if (unlikely(PEEK(lanes->starving.held)))
        flush(lanes, lane, 0);
    unlatch(&lane->latch);
}

void mtp_lanes_empty(struct lanes *lanes)
{
    for (size_t i = 0; i < lanes->shape.lane_count; i++) {
        struct lane *lane = lane_at(lanes, i);
        mtp_latch(&lane->latch);
        flush(lanes, lane, 0);
        unlatch(&lane->latch);
    }
}

static size_t idle_objects(struct lanes *lanes)
{
    size_t count = 0;
    for (size_t i = 0; i < lanes->shape.lane_count; i++) {
        struct lane *lane = lane_at(lanes, i);
        mtp_latch(&lane->latch);
        count += lane->count;
        unlatch(&lane->latch);
    }
    return count;
}

size_t mtp_lanes_live_objects(struct lanes *lanes)
{
    /* A trim may empty lanes meanwhile, though nobody is using the pool. */
    size_t out = PEEK(lanes->bound->taken), before, idle;
    do {
        before = out;
        idle = idle_objects(lanes);
        out = PEEK(lanes->bound->taken);
    } while (out < before);
    return excess(out, idle);
}

/* ---- The lanes of all pools ---- */

void mtp_lanes_empty_all(void)
{
    mtp_lock(&lock);
    RING_EACH (struct lanes, lanes, &all)
        mtp_lanes_empty(lanes);
    mtp_unlock(&lock);
}

size_t mtp_lanes_idle_bytes(void)
{
    size_t bytes = 0;
    mtp_lock(&lock);
    RING_EACH (struct lanes, lanes, &all)
        bytes += idle_objects(lanes) * lanes->bucket->size;
    mtp_unlock(&lock);
    return bytes;
}

void mtp_lanes_lock_for_fork(bool take)
{
    void (*act)(struct latch *) = take ? mtp_latch : unlatch;
    if (take)
        mtp_lock_for_fork(&lock, true);
    RING_EACH (struct lanes, lanes, &all) {
        act(&lanes->starving);
        for (size_t i = 0; i < lanes->shape.lane_count; i++)
            act(&lane_at(lanes, i)->latch);
    }
    if (!take)
        mtp_lock_for_fork(&lock, false);
}
