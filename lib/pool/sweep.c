#include "sweep.h"

#include "../pages/heap.h"

/* A sweep goes this far below the bound, so that the next is some way off. */
#define SWEEP_MARGIN MIB
/* These bound the pause of one call, and the wait of another. */
#define REVIEWS_PER_CALL 256
#define REVIEWS_PER_LOCK 16
#define SPANS_TO_LOOK_AT 1024

static size_t bytes_of_pieces(const struct span *span, uint64_t pieces)
{
    return count_bits(pieces) << span->bucket->piece_shift;
}

static struct span *span_at_idle_link(const struct link *link)
{
    return CONTAINER_OF(struct span, idle_link, link);
}

static struct ring *ring_for(const struct span *span)
{
    struct shard *shard = &mtp_shards[span->shard];
    return span->is_stale ? &shard->stale : span->idle != 0 ? &shard->with_idle_pages : NULL;
}

static void set_state(struct span *span, uint64_t idle, bool is_stale)
{
    struct shard *shard = &mtp_shards[span->shard];
    struct ring *from = ring_for(span);
    if (idle != span->idle)
        gauge_add(&shard->free_pages, &mtp_totals.free_pages,
                  bytes_of_pieces(span, idle) - bytes_of_pieces(span, span->idle));
    span->idle = idle;
    span->is_stale = is_stale;

    struct ring *to = ring_for(span);
    if (from == to)
        return;
    if (from)
        ring_remove(from, &span->idle_link);
    if (to)
        ring_append(to, &span->idle_link);
    POKE(shard->has_stale, ring_first(&shard->stale) != NULL);
}

/* Reserved objects stay paged in, and debug mode's poison has to stay where it is. */
static bool may_be_swept(const struct bucket *bucket)
{
    return bucket->spans_kept == 0 && !is_debugging();
}

void mtp_sweep_review(struct span *span)
{
    const struct bucket *bucket = span->bucket;
    plan_review(span);
    if (!may_be_swept(bucket))
        return;
    uint64_t pieces = mtp_span_free_pieces(span, &bucket->cut, bucket->piece_shift);
    if (unlikely(span->released & ~pieces)) {
        mtp_retain_note_commit(bytes_of_pieces(span, span->released & ~pieces));
        span->released &= pieces;
    }
    set_state(span, pieces & ~span->released, false);
}

void mtp_sweep_mark_stale(struct span *span)
{
    if (!span->is_stale && may_be_swept(span->bucket))
        set_state(span, span->idle, true);
    plan_review(span);
}

void mtp_sweep_forget(struct span *span)
{
    if (unlikely(span->released))
        mtp_retain_add_committed(bytes_of_pieces(span, span->released));
    span->released = 0;
    set_state(span, 0, false);
}

void mtp_sweep_review_stale(size_t most_spans)
{
    for (size_t shard = 0; shard < mtp_shard_count(); shard++) {
        while (most_spans > 0 && PEEK(mtp_shards[shard].has_stale)) {
            shard_lock(shard);
            struct link *link;
            do {
                if ((link = ring_first(&mtp_shards[shard].stale)))
                    mtp_sweep_review(span_at_idle_link(link));
            } while (link && --most_spans % REVIEWS_PER_LOCK != 0);
            shard_unlock(shard);
        }
    }
}

void mtp_sweep_review_bucket(const struct bucket *bucket)
{
    for (size_t shard = 0; shard < shards_of(bucket); shard++) {
        struct bin *bin = bin_in(bucket, shard);
        if (PEEK(bin->partial_count) == 0)
            continue;
        shard_lock(shard);
        RING_EACH (struct link, link, &bin->partial)
            mtp_sweep_review(span_at_link(link));
        shard_unlock(shard);
    }
}

/* The shard's lock keeps the blocks from being handed out meanwhile. Pages that the system refuses
 * count as in use until the span's next review. */
static void sweep_span(struct span *span)
{
    mtp_sweep_review(span);
    while (span->idle != 0) {
        uint64_t pieces = lowest_stretch(span->idle);
        char *start = span->run.start + (lowest_bit(pieces) << span->bucket->piece_shift);
        if (mtp_pages_release_inside(&span->run, start, bytes_of_pieces(span, pieces)))
            span->released |= pieces;
        set_state(span, span->idle & ~pieces, false);
    }
}

static uintptr_t frame_of(const struct link *idle_link)
{
    return (uintptr_t)span_at_idle_link(idle_link)->run.start / FRAME_BYTES;
}

/* A sweep splits the huge page that it touches. So when it starts on a frame, that frame's other
 * spans go to the front, and as few as possible are split. */
static struct link *next_to_sweep(struct shard *shard)
{
    struct ring *spans = &shard->with_idle_pages;
    struct link *oldest = ring_first(spans);
    if (!oldest || frame_of(oldest) == shard->swept_frame)
        return oldest;
    shard->swept_frame = frame_of(oldest);
    struct link *link = ring_after(spans, oldest), *after;
    for (size_t looks = 0; link && looks < SPANS_TO_LOOK_AT; looks++, link = after) {
        after = ring_after(spans, link);
        if (frame_of(link) == shard->swept_frame) {
            ring_remove(spans, link);
            ring_prepend(spans, link);
        }
    }
    return oldest;
}

/* One span at a time, so that nobody waits long for the lock. Returns the bytes that were idle. */
static size_t sweep_next_span(size_t shard)
{
    shard_lock(shard);
    size_t before = mtp_shards[shard].free_pages.bytes;
    struct link *link = next_to_sweep(&mtp_shards[shard]);
    if (link)
        sweep_span(span_at_idle_link(link));
    size_t swept = before - mtp_shards[shard].free_pages.bytes;
    shard_unlock(shard);
    return swept;
}

void mtp_sweep(size_t bytes)
{
    for (size_t shard = 0; shard < mtp_shard_count(); shard++) {
        size_t wanted = min_size(bytes, PEEK(mtp_shards[shard].free_pages.bytes)), gone = 0;
        for (size_t more = 1; gone < wanted && more > 0; gone += more)
            more = sweep_next_span(shard);
        bytes = excess(bytes, gone);
    }
}

/* Free runs go first, since they take fewer system calls. */
void mtp_sweep_surplus(void)
{
    mtp_pages_release_surplus();
    if (likely(!mtp_retain_may_have_surplus_pages()))
        return;
    mtp_sweep_review_stale(REVIEWS_PER_CALL);
    size_t surplus = mtp_retain_surplus_pages();
    if (surplus == 0)
        return;
    mtp_pages_release(surplus);
    if ((surplus = mtp_retain_surplus_pages()) > 0)
        mtp_sweep(surplus + SWEEP_MARGIN);
}
