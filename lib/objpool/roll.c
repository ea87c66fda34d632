#include "roll.h"

/* In parts, so that threads which make a pool for each request seldom meet. */
constexpr size_t ROLLS = 64;

static struct roll {
    alignas(CACHE_LINE) struct lock lock;
    struct ring pools;
} rolls[ROLLS];

void mtp_roll_add(mtpool_objpool *pool, size_t shard)
{
    struct roll *roll = &rolls[pool->roll = shard % ROLLS];
    mtp_lock(&roll->lock, RANK_OBJPOOLS);
    ring_append(&roll->pools, &pool->link);
    mtp_unlock(&roll->lock, RANK_OBJPOOLS);
}

void mtp_roll_remove(mtpool_objpool *pool)
{
    struct roll *roll = &rolls[pool->roll];
    mtp_lock(&roll->lock, RANK_OBJPOOLS);
    ring_remove(&roll->pools, &pool->link);
    mtp_unlock(&roll->lock, RANK_OBJPOOLS);
}

bool mtp_roll_is_empty()
{
    for (struct roll *roll = rolls; roll < rolls + ROLLS; roll++)
        if (ring_first(&roll->pools))
            return false;
    return true;
}

static void mend_objpool(mtpool_objpool *pool)
{
    memset(pool->bins, 0, pool->bucket.bin_count * sizeof *pool->bins);
    mtp_lease_keep_only_forking(&pool->leases);
    if (mtp_lock_recover(&pool->lock)) {
        pool->object_count = ring_mend(&pool->objects);
        pool->standby_count = ring_mend(&pool->standby);
    }
}

void mtp_roll_mend()
{
    for (struct roll *roll = rolls; roll < rolls + ROLLS; roll++) {
        mtp_lock_recover(&roll->lock);
        ring_mend(&roll->pools);
        RING_EACH (struct link, link, &roll->pools)
            mend_objpool(CONTAINER_OF(mtpool_objpool, link, link));
    }
}
