#include "block.h"

#include "../base/gate.h"
#include "reclaim.h"

ALWAYS_INLINE struct list *list_for(struct cache *cache, struct bucket *bucket,
                                    struct leases *leases)
{
    if (unlikely(!cache || !PEEK(mtp_caches_have_lists)))
        return NULL;
    return leases ? mtp_lease_list(cache, leases, bucket) : cache_list(cache, bucket);
}

ALWAYS_INLINE void leave_after(struct cache *cache)
{
    if (cache && unlikely(cache->supply != PLENTY))
        mtp_reclaim_for(cache);
    mtp_gate_leave();
}

void *mtp_block_take_unlisted(struct cache *cache, struct bucket *bucket, enum charge charge)
{
    void *block = NULL;
    mtp_gate_enter();
    mtp_pool_take(client_of(cache), bucket, &block, 1, charge);
    mtp_gate_leave();
    return block;
}

void mtp_block_give_unlisted(struct cache *cache, struct bucket *bucket, void *block)
{
    mtp_gate_enter();
    mtp_pool_give(client_of(cache), bucket, &block, 1);
    mtp_gate_leave();
}

void *mtp_block_take(struct cache *cache, struct bucket *bucket, struct leases *leases,
                     const struct request *request)
{
    mtp_gate_enter();
    struct list *list = list_for(cache, bucket, leases);
    void *block = likely(list) ? mtp_cache_alloc(cache, list) : NULL;
    if (unlikely(!block))
        block = mtp_block_take_unlisted(cache, bucket, request->charge);
    leave_after(cache);
    return likely(block) ? block_hand_out(bucket, block, request->zeroed) : NULL;
}

void mtp_block_give(struct cache *cache, struct bucket *bucket, struct leases *leases, void *block)
{
    set_mark(block);
    mtp_gate_enter();
    struct list *list = list_for(cache, bucket, leases);
    if (unlikely(!list || !mtp_cache_free(cache, list, block)))
        mtp_block_give_unlisted(cache, bucket, block);
    leave_after(cache);
}

/* With the gate closed, no block moves between a cache and the pool during the search. */
void mtp_block_check_live(const struct bucket *bucket, const void *block)
{
    mtp_gate_leave_alone();
    mtp_gate_enter_alone();
    bool is_free = mtp_reclaim_finds(bucket, block) || mtp_pool_holds(bucket, block);
    mtp_gate_leave_alone();
    if (is_free)
        mtp_abort_misuse(DOUBLE_FREE, block);
    POKE(mtp_marks_go_stale, true);
}
