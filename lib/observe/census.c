#include "census.h"

#include "../base/gate.h"
#include "../cache/reclaim.h"
#include "../cache/registry.h"
#include "../objpool/lanes.h"
#include "../pool/surplus.h"

struct shortages mtp_shortages;

static void count_cache(struct census *census, struct cache *cache)
{
    cache_lock(cache);
    RING_EACH (struct list, list, &cache->open_lists) {
        struct bucket_census *row = &census->buckets[plain_bucket(list->bucket->number)];
        row->cached_bytes += list_count(list) * list->bucket->size;
        row->batch = max_size(row->batch, list->batch);
    }
    census->total.cached_bytes += shelf_bytes(&cache->shelf);
    cache_unlock(cache);
    census->total.threads++;
}

static void count_threads(struct census *census)
{
    mtp_registry_lock();
    mtp_registry_reap();
    RING_EACH (struct cache, cache, mtp_registry_caches())
        count_cache(census, cache);
    /* One thread's free may be seen without another's allocation. */
    struct ledger sum = mtp_registry_sum_ledgers();
    census->total.first_level_bytes = non_negative(sum.first_level_bytes);
    census->large_bytes = non_negative(sum.large_bytes);
    mtp_registry_unlock();
}

/* Counts cached blocks as live, for now. What no plain bucket has is the object pools'. */
static void count_shard(struct census *census, size_t shard)
{
    shard_lock(shard);
    census->total.lock_waits += mtp_shards[shard]->lock_waits;
    census->buckets[0].live_bytes += mtp_shards[shard]->in_use.bytes;
    for (size_t number = 0; number < BUCKETS; number++) {
        size_t bytes = mtp_shards[shard]->buckets[number].bin.blocks_out * bucket_bytes(number);
        const struct tally *tally = &mtp_shards[shard]->buckets[number].tally;
        struct bucket_census *row = &census->buckets[plain_bucket(number)];
        row->live_bytes += bytes;
        census->buckets[0].live_bytes -= bytes;
        row->refills += tally->refills;
        row->flushes += tally->flushes;
    }
    shard_unlock(shard);
}

static void add_row(mtpool_stats *total, struct bucket_census *row, size_t number)
{
    row->live_bytes = non_negative(row->live_bytes);
    row->cached_bytes = min_size(row->cached_bytes, row->live_bytes);
    row->live_bytes -= row->cached_bytes;
    if (row->batch == 0)
        row->batch = mtp_settings_batch(number);
    if (row->batch == AUTO_BATCH)
        row->batch = mtp_batch_first(bucket_bytes(number), number == 0);
    total->live_bytes += row->live_bytes;
    total->cached_bytes += row->cached_bytes;
    total->refills += row->refills;
    total->flushes += row->flushes;
}

void mtp_census_take(struct census *census)
{
    memset(census, 0, sizeof *census);
    mtp_gate_enter();
    count_threads(census);
    census->total.retained_bytes = mtp_surplus_count();
    for (size_t shard = 0; shard < mtp_shard_count(); shard++)
        count_shard(census, shard);
    census->buckets[0].live_bytes = excess(census->buckets[0].live_bytes, mtp_lanes_held_bytes());
    mtp_gate_leave();

    mtpool_stats *total = &census->total;
    total->live_bytes = total->first_level_bytes + census->large_bytes;
    for (size_t number = 0; number < COUNT_OF(census->buckets); number++)
        add_row(total, &census->buckets[number], number);
    total->committed_bytes = PEEK(mtp_totals.committed);
    total->peak_committed_bytes = mtp_retain_note_peak(total->committed_bytes);
    total->released_bytes = PEEK(mtp_totals.released);
    total->sleeps = PEEK(mtp_sleeps);
    total->caches_taken = PEEK(mtp_caches_taken);
    total->oom_calls = PEEK(mtp_shortages.handler_calls);
    total->failures = PEEK(mtp_shortages.failures);
}
