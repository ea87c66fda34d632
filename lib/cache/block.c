#include "block.h"

#include "../base/gate.h"
#include "../pool/large.h"
#include "reclaim.h"

/* ---- Blocks of spans ---- */

static struct list *list_for(struct cache *cache, struct bucket *bucket, struct leases *leases)
{
    if (!cache || !lists_may_open())
        return NULL;
    return leases ? mtp_lease_list(cache, leases, bucket) : mtp_cache_list(cache, bucket);
}

static void leave_after(struct cache *cache)
{
    if (cache && unlikely(cache->supply != PLENTY))
        mtp_reclaim_for(cache);
    mtp_gate_leave();
}

static void *obtain_block(struct cache *cache, struct bucket *bucket, struct leases *leases,
                          enum charge charge)
{
    mtp_gate_enter();
    struct list *list = list_for(cache, bucket, leases);
    void *block = list ? mtp_cache_alloc(cache, list) : NULL;
    if (!block)
        mtp_pool_take(ledger_of(cache), bucket, &block, 1, charge);
    leave_after(cache);
    return block;
}

void *mtp_block_take(struct cache *cache, struct bucket *bucket, struct leases *leases,
                     const struct request *request)
{
    void *block = obtain_block(cache, bucket, leases, request->charge);
    if (unlikely(!block))
        return NULL;
    if (!is_debugging())
        return block_hand_out(bucket, block, request->zeroed);
    mtp_debug_hand_out(bucket, block, request->size);
    return request->zeroed ? memset(block, 0, request->size) : block;
}

void mtp_block_give(struct cache *cache, struct bucket *bucket, struct leases *leases, void *block)
{
    if (is_debugging())
        mtp_debug_poison(bucket, block);
    else
        set_mark(block);
    mtp_gate_enter();
    struct list *list = list_for(cache, bucket, leases);
    if (!list || !mtp_cache_free(cache, list, block))
        mtp_pool_give(ledger_of(cache), bucket, &block, 1);
    leave_after(cache);
}

/* With the gate closed, no block moves between a cache and the pool during the search. */
void mtp_block_check_live(const struct bucket *bucket, const void *block)
{
    if (is_debugging()) {
        mtp_debug_check(bucket, block);
        return;
    }
    mtp_gate_enter_alone();
    bool is_free = mtp_reclaim_finds(bucket, block) || mtp_pool_holds(bucket, block);
    mtp_gate_leave_alone();
    if (is_free)
        mtp_abort_misuse(DOUBLE_FREE, block);
    POKE(mtp_marks_go_stale, true);
}

/* ---- Runs ---- */

void *mtp_block_take_run(struct cache *cache, const struct request *request)
{
    struct request guarded = *request;
    guarded.size += is_debugging() ? GUARD_BYTES : 0;
    mtp_gate_enter();
    void *block = mtp_large_take(ledger_of(cache), &guarded);
    mtp_gate_leave();
    if (block && is_debugging())
        mtp_debug_guard_run(run_of(block), request->size);
    return block;
}

size_t mtp_block_run_size(struct run *run, const void *block)
{
    if (unlikely(run->is_kept || block != first_block_of(run)))
        mtp_abort_misuse(run->is_kept ? DOUBLE_FREE : INTERIOR_POINTER, block);
    return is_debugging() ? mtp_debug_run_size(run) : large_in_run(run)->usable;
}

void mtp_block_give_run(struct cache *cache, struct run *run)
{
    if (is_debugging())
        mtp_debug_poison_run(run);
    mtp_gate_enter();
    mtp_large_give(ledger_of(cache), run);
    mtp_gate_leave();
}
