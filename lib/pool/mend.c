#include "mend.h"

#include "../pages/mend.h"
#include "bin.h"
#include "mark.h"

static void reset_shard(struct shard *shard)
{
    mtp_lock_recover(&shard->lock);
    shard->in_use = (struct gauge){};
    shard->stock = (struct stock){};
    shard->with_idle_pages = shard->spares = (struct ring){};
    shard->spare_bytes = 0;
    for (size_t number = 0; number < BUCKETS; number++)
        shard->buckets[number].bin = (struct bin){};
}

/* Not one that is being dropped, or that a reset has condemned. */
static bool belongs_in_a_bin(const struct span *span)
{
    const struct bucket *bucket = span->bucket;
    return span->bin && (!is_objpool(bucket) || (uintptr_t)span->bin - (uintptr_t)bucket->bins <
                                                    bucket->bin_count * sizeof *span->bin);
}

static void recount_span(struct span *span)
{
    const struct bucket *bucket = span->bucket;
    struct block_range all = {0, span->capacity - 1U};
    for (size_t i = 0; bucket->marks_all && i < span->capacity; i++)
        if (!bits_test(span->bitmap, i) &&
            is_marked(first_block_of(&span->run) + i * bucket->cut.stride))
            bits_fill(span->bitmap, i, i + 1, true);
    span->free = 0;
    for (size_t word = 0; word < bitmap_bytes(&bucket->cut) / sizeof *span->bitmap; word++)
        span->free = (uint16_t)(span->free + count_bits(span->bitmap[word]));
    span->released &= mtp_span_free_pieces(span, &bucket->cut, bucket->piece_shift, all);
    span->idle = 0;
    span->is_away = true;
    span->link = span->idle_link = (struct link){};
    mtp_idle_find(span, all);
}

static void mend_run(struct run *run)
{
    struct span *span = span_in_run(run);
    if (!span && !(run->is_mapping && run->is_kept))
        mtp_totals.in_use += run->bytes - UNIT_BYTES;
    if (span && belongs_in_a_bin(span)) {
        recount_span(span);
        span->bin = bin_in(span->bucket, span->shard);
        count_spans(span->bin, 1);
        count_out(mtp_shards[span->shard], span->bin, (size_t)span->capacity - span->free,
                  span->bucket->size);
        mtp_bin_attach(span, AT_BACK);
        if (span->free == 0)
            note_filled(span);
    }
    if (span && span->bin && span->released)
        retain_add_committed(-bytes_of_pieces(span, span->released));
}

void mtp_pool_mend()
{
    mtp_totals.in_use = mtp_totals.kept = 0;
    for (size_t shard = 0; shard < mtp_shard_count(); shard++)
        reset_shard(mtp_shards[shard]);
    mtp_pages_mend(mend_run);
}
