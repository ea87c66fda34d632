#include "lanes.h"

#include "../base/os.h"

constexpr size_t MOST_LANES = 16;
constexpr size_t LEAST_OBJECTS_PER_LANE = 8;
constexpr size_t LANE_ALIGNMENT = 2 * CACHE_LINE; /* lines are fetched in pairs */

static struct {
    struct lock lock;
    struct ring ring;
} all_lanes;

THREAD_LOCAL size_t mtp_my_lane;

struct lanes mtp_lanes_plan(size_t object_size, size_t max)
{
    size_t batch = min_size(mtp_batch_first(object_size, true), max);
    size_t count =
        min_size(min_size(mtp_shard_forecast(), MOST_LANES), max / LEAST_OBJECTS_PER_LANE);
    return (struct lanes){
        .lane_count = (size_t)1 << log2_up(count),
        .lane_bytes = round_up(sizeof(struct lane) + 2 * batch * sizeof(void *), LANE_ALIGNMENT),
        .full_batch = batch,
    };
}

size_t mtp_lanes_bytes(const struct lanes *plan)
{
    return sizeof *plan + LANE_ALIGNMENT + plan->lane_count * plan->lane_bytes;
}

static void set_listed(struct lanes *lanes, bool is_listed)
{
    mtp_gate_enter();
    mtp_lock(&all_lanes.lock, RANK_OBJPOOLS);
    if (is_listed)
        ring_append(&all_lanes.ring, &lanes->link);
    else
        ring_remove(&all_lanes.ring, &lanes->link);
    mtp_unlock(&all_lanes.lock, RANK_OBJPOOLS);
    mtp_gate_leave();
}

static bool lanes_reserve(mtpool_objpool *pool)
{
    struct lanes *lanes = pool->lanes;
    lanes->pool = pool;
    lanes->first = (char *)round_up((uintptr_t)(lanes + 1), LANE_ALIGNMENT);
    for (size_t i = 0; i < lanes->lane_count; i++)
        *lane_at(lanes, i) = (struct lane){.batch = lanes->full_batch};
    if (pool->config.initial > 0)
        mtp_os_touch(lanes->first, lanes->lane_count * lanes->lane_bytes);
    set_listed(lanes, true);
    return mtp_spans_reserve(pool);
}

/* ---- Under the pool's lock ---- */

static struct lane *latch_lane(const struct lanes *lanes, size_t number)
{
    struct lane *lane = lane_at(lanes, number);
    latch_take(&lane->latch);
    return lane;
}

/* False if no place is left in the bound. */
static bool refill_lane(struct cache *cache, mtpool_objpool *pool, struct lane *lane)
{
    lane->batch = pool->lanes->full_batch;
    size_t places = bound_take(&pool->bound, lane->batch, pool->lanes->lane_count);
    if (places == 0)
        return false;
    POKE(lane->count,
         mtp_pool_take(client_of(cache), &pool->bucket, lane->objects, places, WITHIN_LIMIT));
    bound_leave(&pool->bound, places - lane->count);
    return true;
}

static void flush_lane(struct cache *cache, mtpool_objpool *pool, struct lane *lane, size_t kept)
{
    size_t count = lane->count - kept;
    if (count == 0)
        return;
    if (mtp_pool_give(client_of(cache), &pool->bucket, lane->objects, count) == PINNING)
        lane->batch = max_size(lane->batch / 2, 1);
    bound_leave(&pool->bound, count);
    memmove(lane->objects, lane->objects + count, kept * sizeof *lane->objects);
    POKE(lane->count, kept);
}

/* Fills this thread's empty lane with half of the next that has any. Each lane stays latched once
 * it has been found empty, so if all are, there was a moment when `max` objects were live. */
static void steal(const struct lanes *lanes, struct lane *mine)
{
    size_t latched = 0;
    while (mine->count == 0 && ++latched < lanes->lane_count) {
        struct lane *other = latch_lane(lanes, mtp_my_lane + latched);
        POKE(mine->count, (other->count + 1) / 2);
        POKE(other->count, other->count - mine->count);
        memcpy(mine->objects, other->objects + other->count, mine->count * sizeof(void *));
    }
    for (size_t i = min_size(latched, lanes->lane_count - 1); i > 0; i--)
        latch_drop(&lane_at(lanes, mtp_my_lane + i)->latch);
}

/* ---- Objects ---- */

static struct outcome lanes_take(struct cache *cache, mtpool_objpool *pool)
{
    struct outcome outcome = {};
    objpool_lock(pool);
    struct lane *lane = latch_lane(pool->lanes, mtp_my_lane);
    if (lane->count == 0 && !refill_lane(cache, pool, lane)) {
        steal(pool->lanes, lane);
        outcome.is_at_max = lane->count == 0;
    }
    outcome.object = pop_latched(lane);
    latch_drop(&lane->latch);
    objpool_unlock(pool);
    return outcome;
}

static void lanes_give(struct cache *cache, mtpool_objpool *pool, void *object)
{
    objpool_lock(pool);
    struct lane *lane = latch_lane(pool->lanes, mtp_my_lane);
    if (lane->count >= 2 * lane->batch)
        flush_lane(cache, pool, lane, lane->batch);
    push_latched(lane, object);
    latch_drop(&lane->latch);
    objpool_unlock(pool);
}

static void flush_lanes(mtpool_objpool *pool)
{
    for (size_t i = 0; i < pool->lanes->lane_count; i++) {
        struct lane *lane = latch_lane(pool->lanes, i);
        flush_lane(nullptr, pool, lane, 0);
        latch_drop(&lane->latch);
    }
}

static void empty_lanes(mtpool_objpool *pool)
{
    objpool_lock(pool);
    flush_lanes(pool);
    objpool_unlock(pool);
}

/* The search for a double free does not look in lanes, so they are emptied first. */
static void lanes_check(mtpool_objpool *pool, void *object)
{
    const struct span *span = mtp_pool_check_block(&pool->bucket, object);
    if (unlikely(is_marked(object)))
        empty_lanes(pool);
    block_check(span, object);
}

static size_t held_objects(const struct lanes *lanes)
{
    size_t held = 0;
    for (size_t i = 0; i < lanes->lane_count; i++)
        held += __atomic_load_n(&lane_at(lanes, i)->count, __ATOMIC_ACQUIRE);
    return held;
}

/* Without the lock, for which busy threads could keep it waiting. A trim may be emptying lanes,
 * though nobody is using the pool, and then the count is taken again. */
static size_t lanes_count(mtpool_objpool *pool)
{
    const struct lanes *lanes = pool->lanes;
    mtp_gate_enter(); /* a forked child may have lanes to mend first */
    mtp_gate_leave();
    for (int tries = 0;; mtp_back_off(&tries)) {
        size_t trims = __atomic_load_n(&lanes->trim_steps, __ATOMIC_ACQUIRE);
        size_t live =
            excess(__atomic_load_n(&pool->bound.taken, __ATOMIC_ACQUIRE), held_objects(lanes));
        if (trims % 2 == 0 && trims == __atomic_load_n(&lanes->trim_steps, __ATOMIC_ACQUIRE))
            return live;
    }
}

/* ---- Reset ---- */

static bool lanes_condemn(struct cache *cache, mtpool_objpool *pool)
{
    empty_lanes(pool);
    return mtp_spans_condemn(cache, pool);
}

static void lanes_free_condemned(struct cache *cache, mtpool_objpool *pool, bool ending)
{
    if (ending)
        set_listed(pool->lanes, false);
    mtp_spans_free_condemned(cache, pool, ending);
}

const struct store mtp_lane_store = {
    .keeps_bound = true,
    .reserve = lanes_reserve,
    .take = lanes_take,
    .check = lanes_check,
    .give = lanes_give,
    .count = lanes_count,
    .condemn = lanes_condemn,
    .next = mtp_spans_next,
    .claim = mtp_spans_claim,
    .free_condemned = lanes_free_condemned,
};

/* ---- The lanes of all pools ---- */

/* A pool whose lock is held is in use, and would fill its lanes again at once. */
void mtp_lanes_empty_all()
{
    mtp_lock(&all_lanes.lock, RANK_OBJPOOLS);
    RING_EACH (struct lanes, lanes, &all_lanes.ring) {
        if (mtp_try_lock(&lanes->pool->lock, RANK_OBJPOOL)) {
            __atomic_fetch_add(&lanes->trim_steps, 1, __ATOMIC_ACQ_REL);
            flush_lanes(lanes->pool);
            __atomic_fetch_add(&lanes->trim_steps, 1, __ATOMIC_ACQ_REL);
            mtp_unlock(&lanes->pool->lock, RANK_OBJPOOL);
        }
    }
    mtp_unlock(&all_lanes.lock, RANK_OBJPOOLS);
}

size_t mtp_lanes_held_bytes()
{
    size_t bytes = 0;
    mtp_lock(&all_lanes.lock, RANK_OBJPOOLS);
    RING_EACH (struct lanes, lanes, &all_lanes.ring)
        bytes += held_objects(lanes) * lanes->pool->bucket.size;
    mtp_unlock(&all_lanes.lock, RANK_OBJPOOLS);
    return bytes;
}

void mtp_lanes_mend()
{
    mtp_lock_recover(&all_lanes.lock);
    ring_mend(&all_lanes.ring);
    RING_EACH (struct lanes, lanes, &all_lanes.ring) {
        lanes->trim_steps = 0;
        for (size_t i = 0; i < lanes->lane_count; i++)
            lane_at(lanes, i)->count = 0;
        lanes->pool->bound.taken = mtp_pool_blocks_out(&lanes->pool->bucket);
    }
}

void mtp_lanes_forget_other_threads()
{
    RING_EACH (struct lanes, lanes, &all_lanes.ring)
        for (size_t i = 0; i < lanes->lane_count; i++)
            latch_recover(&lane_at(lanes, i)->latch);
}
