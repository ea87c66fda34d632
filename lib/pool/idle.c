#include "idle.h"

/* A span stays in the ring when its idle pieces are used, since it will likely get more soon. */
static void add_idle(struct span *span, uint64_t pieces)
{
    struct shard *shard = mtp_shards[span->shard];
    stock_add(&shard->stock, bytes_of_pieces(span, pieces));
    if (likely(is_linked(&span->idle_link) && span->idle_lap == current_lap()))
        return;
    if (is_linked(&span->idle_link))
        ring_remove(&shard->with_idle_pages, &span->idle_link);
    span->idle_lap = current_lap();
    ring_append(&shard->with_idle_pages, &span->idle_link);
}

void mtp_idle_list(struct span *span)
{
    if (span->idle != 0)
        add_idle(span, span->idle);
}

void mtp_idle_unlist(struct span *span)
{
    struct shard *shard = mtp_shards[span->shard];
    if (!is_linked(&span->idle_link))
        return;
    ring_remove(&shard->with_idle_pages, &span->idle_link);
    stock_add(&shard->stock, -bytes_of_pieces(span, span->idle));
}

void mtp_idle_find(struct span *span, struct block_range range)
{
    const struct bucket *bucket = span->bucket;
    uint64_t found = mtp_span_free_pieces(span, &bucket->cut, bucket->piece_shift, range);
    if (found == 0 || !may_be_swept(bucket))
        return;
    found &= ~(span->idle | span->released);
    span->idle |= found;
    if (found != 0 && !span->is_away)
        add_idle(span, found);
}

/* The pieces up to the one in which this block ends. */
static uint64_t pieces_up_to(const struct span *span, const char *block)
{
    const struct bucket *bucket = span->bucket;
    size_t end = (size_t)(block - span->run.start) + bucket->cut.stride;
    return bit_range(0, ((end - 1) >> bucket->piece_shift) + 1);
}

NOINLINE size_t mtp_idle_allow(const struct span *span, size_t count)
{
    if (likely(!setting(MTPOOL_OPT_RESIDENT_LIMIT)))
        return count;
    size_t lowest = bits_find(span->bitmap, 0, span->capacity, true);
    const char *block = first_block_of(&span->run) + lowest * span->bucket->cut.stride;
    size_t bytes = bytes_of_pieces(span, span->released & pieces_up_to(span, block));
    return bytes == 0 || mtp_retain_has_room(bytes);
}

void mtp_idle_mark_all(struct span *span)
{
    const struct run *run = &span->run;
    const char *last =
        first_block_of(run) + (span->capacity - (size_t)1) * span->bucket->cut.stride;
    uint64_t before_first = bit_range(0, (run->colour >> span->bucket->piece_shift) + 1U) >> 1;
    span->idle = may_be_swept(span->bucket) ? pieces_up_to(span, last) & ~before_first : 0;
}

void mtp_idle_use_up_to(struct span *span, const char *block)
{
    struct shard *shard = mtp_shards[span->shard];
    uint64_t used = pieces_up_to(span, block);
    if (unlikely(span->released & used)) {
        size_t bytes = bytes_of_pieces(span, span->released & used);
        retain_add_committed(bytes);
        mtp_retain_note_new_pages(&shard->stock, bytes);
        span->released &= ~used;
    }
    if (span->idle & used) {
        stock_add(&shard->stock, -bytes_of_pieces(span, span->idle & used));
        span->idle &= ~used;
    }
}
