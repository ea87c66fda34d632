#include "block.h"

#include "os.h"
#include "reclaim.h"

static bool uses_cache(const struct cache *cache, size_t list)
{
    return cache && list != 0 && !setting(MTPOOL_OPT_DEBUG);
}

static void tick(uint64_t now)
{
    if (unlikely(mtp_shard_tick(now)))
        mtp_reclaim_spares();
}

/* What a visit to the cache owes the rest of the process, now that it holds no lock. */
static void do_chores(struct cache *cache)
{
    tick(cache->active_at);
    if (unlikely(cache->allowance.refusals > 0))
        mtp_reclaim_idle(cache->active_at, cache->allowance.refusals >= INSISTENT_REFUSALS);
}

void mtp_block_tick(void)
{
    if (unlikely(shard_awaits_ticks()))
        tick(mtp_os_milliseconds());
}

void *mtp_block_take(struct cache *cache, size_t list, struct bucket *bucket,
                     const struct request *request)
{
    void *block = NULL;
    if (uses_cache(cache, list)) {
        block = mtp_cache_alloc(cache, list);
        do_chores(cache);
    } else {
        mtp_block_tick();
    }
    if (!block && !mtp_pool_take(ledger_of(cache), bucket, &block, 1, request->charge))
        return NULL;
    if (unlikely(setting(MTPOOL_OPT_DEBUG)))
        mtp_debug_hand_out(bucket, block, request->size);
    else
        *(mtpool_word *)block = 0;
    return request->zeroed
               ? memset(block, 0, setting(MTPOOL_OPT_DEBUG) ? request->size : bucket->size)
               : block;
}

void mtp_block_check(const struct bucket *bucket, const void *block)
{
    if (unlikely(setting(MTPOOL_OPT_DEBUG))) {
        mtp_debug_check(bucket, block);
        return;
    }
    mtp_pool_check_bucket(bucket, block);
    index_of(&bucket->cut, block);
    if (*(const mtpool_word *)block == free_mark(block))
        mtp_report_misuse(DOUBLE_FREE, block);
}

void mtp_block_give(struct cache *cache, size_t list, struct bucket *bucket, void *block)
{
    if (unlikely(setting(MTPOOL_OPT_DEBUG)))
        mtp_debug_poison(bucket, block);
    else
        *(mtpool_word *)block = free_mark(block);
    bool cached = false;
    if (uses_cache(cache, list)) {
        cached = mtp_cache_free(cache, list, block);
        do_chores(cache);
    } else {
        mtp_block_tick();
    }
    if (!cached)
        mtp_pool_give(ledger_of(cache), bucket, &block, 1);
}
