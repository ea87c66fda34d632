#include "spares.h"

constexpr size_t MOST_SPARE_BYTES = 4 * MIB;

static struct span *oldest_spare(const struct shard *shard)
{
    struct link *link = ring_first(&shard->spares);
    return link ? CONTAINER_OF(struct span, idle_link, link) : nullptr;
}

static void unlink_spare(struct shard *shard, struct span *span)
{
    ring_remove(&span->bin->spares, &span->link);
    ring_remove(&shard->spares, &span->idle_link);
    POKE(shard->spare_bytes, shard->spare_bytes - span->run.bytes);
}

NOINLINE static void retire_spare(struct shard *shard, struct span *span, struct ring *retired)
{
    unlink_spare(shard, span);
    stock_add(&shard->stock, -bytes_of_pieces(span, span->idle));
    bin_retire(span, retired);
}

void mtp_spares_add(struct span *span, struct ring *retired)
{
    struct shard *shard = mtp_shards[span->shard];
    struct bin *bin = span->bin;
    uint64_t was_idle = span->idle;
    mtp_idle_mark_all(span);
    stock_add(&shard->stock, bytes_of_pieces(span, span->idle & ~was_idle));
    if (is_linked(&span->idle_link))
        ring_remove(&shard->with_idle_pages, &span->idle_link);
    ring_remove(&bin->partial, &span->link);
    count_free(bin, -(size_t)span->free);

    span->is_away = true;
    span->idle_lap = current_lap();
    ring_prepend(&bin->spares, &span->link);
    ring_append(&shard->spares, &span->idle_link);
    POKE(shard->spare_bytes, shard->spare_bytes + span->run.bytes);
    while (unlikely(shard->spare_bytes > MOST_SPARE_BYTES))
        retire_spare(shard, oldest_spare(shard), retired);
}

struct span *mtp_spares_revive(struct bin *bin)
{
    struct span *span = span_at_link(ring_first(&bin->spares));
    if (span) {
        struct shard *shard = mtp_shards[span->shard];
        unlink_spare(shard, span);
        span->is_away = false;
        span->idle_lap = current_lap();
        ring_append(&shard->with_idle_pages, &span->idle_link);
        ring_prepend(&bin->partial, &span->link);
        count_free(bin, span->free);
    }
    return span;
}

bool mtp_spares_drop_one(size_t shard)
{
    struct ring retired = {};
    if (PEEK(mtp_shards[shard]->spare_bytes) == 0)
        return false;
    shard_lock(shard);
    struct span *span = oldest_spare(mtp_shards[shard]);
    if (span)
        retire_spare(mtp_shards[shard], span, &retired);
    shard_unlock(shard);
    mtp_bin_drop_spans(&retired, YOUNG);
    return span != nullptr;
}

size_t mtp_spares_release(size_t shard, size_t hand, size_t)
{
    struct ring retired = {};
    if (PEEK(mtp_shards[shard]->spare_bytes) == 0)
        return 0;
    shard_lock(shard);
    for (struct span *span;
         (span = oldest_spare(mtp_shards[shard])) && !is_young(span->idle_lap, hand);)
        retire_spare(mtp_shards[shard], span, &retired);
    shard_unlock(shard);
    mtp_bin_drop_spans(&retired, OLD);
    return 0;
}
