/* The span is away while the system calls run. So nobody waits for them, and nobody can be handed a
 * block of the pages that are going. */
#include "sweep.h"

#include "../pages/huge.h"
#include "bin.h"

static struct span *take_oldest(size_t shard, size_t hand)
{
    for (struct link *link; (link = ring_first(&mtp_shards[shard]->with_idle_pages));) {
        struct span *span = CONTAINER_OF(struct span, idle_link, link);
        if (is_young(span->idle_lap, hand))
            break;
        if (span->idle != 0) {
            mtp_bin_detach(span);
            return span;
        }
        mtp_idle_unlist(span);
    }
    return nullptr;
}

/* Returns the pieces that are gone. */
static uint64_t release_pieces(const struct span *span, uint64_t pieces)
{
    uint64_t gone = 0;
    for (uint64_t stretch; (stretch = lowest_stretch(pieces)) != 0; pieces ^= stretch) {
        char *start = span->run.start + (lowest_bit(stretch) << span->bucket->piece_shift);
        if (mtp_huge_make_hole(start, bytes_of_pieces(span, stretch)))
            gone |= stretch;
    }
    return gone;
}

/* An object pool may be destroyed as soon as its bins count no span, so that count comes last. */
static void drop_swept_span(struct span *span, size_t shard)
{
    struct bin *bin = span->bin;
    POKE(span->bin, nullptr);
    shard_unlock(shard);
    mtp_bin_drop_span(span, YOUNG);
    shard_lock(shard);
    count_spans(bin, -1U);
}

size_t mtp_sweep_span(size_t shard, size_t hand, size_t bytes)
{
    if (PEEK(mtp_shards[shard]->stock.kept.bytes) == 0)
        return 0;
    shard_lock(shard);
    struct span *span = take_oldest(shard, hand);
    uint64_t pieces = span ? span->idle : 0;
    shard_unlock(shard);
    if (!span)
        return 0;

    bytes = bytes_of_pieces(span, pieces);
    uint64_t gone = release_pieces(span, pieces);
    size_t gone_bytes = bytes_of_pieces(span, gone);

    shard_lock(shard);
    span->idle &= ~gone;
    span->released |= gone;
    mtp_retain_note_release(&mtp_shards[shard]->stock, gone_bytes);
    if (span->free == span->capacity)
        drop_swept_span(span, shard);
    else
        mtp_bin_attach(span, AT_BACK);
    shard_unlock(shard);
    TRACE("release bytes=%zu committed=%zu", gone_bytes, PEEK(mtp_totals.committed));
    return bytes;
}
