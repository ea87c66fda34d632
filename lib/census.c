#include "census.h"

#include "chunk.h"
#include "lanes.h"
#include "oom.h"
#include "registry.h"

static void count_cache(struct census *census, struct cache *cache)
{
    mtp_lock(&cache->lock);
    for (size_t number = 1; number < MTPOOL_LISTS; number++) {
        const struct list *list = &cache->lists[number];
        if (list->open) {
            struct bucket_census *row = &census->buckets[list->bucket->number];
            row->cached_bytes += mtp_cache_count(cache, number) * list->bucket->size;
            row->batch = max_size(row->batch, list->batch);
        }
    }
    mtp_unlock(&cache->lock);
    census->total.threads++;
}

/* Counts cached blocks as live, for now. */
static void count_shard(struct census *census, struct shard *shard)
{
    mtp_lock(&shard->lock);
    census->total.lock_waits += shard->lock_waits;
    for (size_t number = 0; number < BUCKETS; number++) {
        census->buckets[number].live_bytes += shard->tallies[number].bytes_out;
        census->buckets[number].refills += shard->tallies[number].refills;
        census->buckets[number].flushes += shard->tallies[number].flushes;
    }
    mtp_unlock(&shard->lock);
}

void mtp_census_take(struct census *census)
{
    mtpool_stats *total = &census->total;
    memset(census, 0, sizeof *census);

    struct ring *caches = mtp_registry_lock();
    mtp_registry_reap();
    RING_EACH (struct cache, cache, caches)
        count_cache(census, cache);
    /* One thread's free may be seen without another's allocation. */
    ptrdiff_t first_level_bytes = (ptrdiff_t)mtp_registry_sum_ledgers().first_level_bytes;
    total->live_bytes = total->first_level_bytes =
        first_level_bytes > 0 ? (size_t)first_level_bytes : 0;
    mtp_registry_unlock();

    for (size_t i = 0; i < mtp_shard_count(); i++)
        count_shard(census, &mtp_shards[i]);
    census->buckets[0].live_bytes = excess(census->buckets[0].live_bytes, mtp_lanes_idle_bytes());
    for (size_t number = 0; number < BUCKETS; number++) {
        struct bucket_census *row = &census->buckets[number];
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
    mtp_chunk_add_stats(total);
    mtp_oom_add_stats(total);
}
