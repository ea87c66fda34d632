/* A chunk is one mapping, made of frames. A frame is the size of a huge page, and holds 32 spans.
 *
 * The kernel fills in the holes of a huge page that is advised as such, so:
 *
 *   a chunk with a partly committed frame is never advised huge.
 *
 * Partial frames are used up first, so by the time a vacant frame is taken there are none, and its
 * chunk can be advised huge again. Advice goes to whole chunks, so it never splits a mapping. */
#include "chunk.h"

#include "lock.h"
#include "meta.h"
#include "os.h"
#include "pagemap.h"
#include "settings.h"

#define ALL_SPANS UINT32_MAX

enum advice { UNADVISED, SMALL_PAGES, HUGE_PAGES };

struct chunk {
    char *start;
    size_t bytes;
    size_t frames_in_use;
    enum advice advice;
};

/* Bit i of a mask stands for spans[i]. */
struct frame {
    struct ring link; /* in `vacant` or `partial`; alone when every span is committed */
    struct chunk *chunk;
    uint32_t available; /* not committed */
    uint32_t stuck;     /* available, but the system would not take their pages */
    uint32_t offered;   /* during a release */
    struct span spans[FRAME_SPANS];
};

static struct lock lock = LOCK_INIT(RANK_CHUNK);
/* All guarded by the lock. */
static struct ring vacant = {&vacant, &vacant}, partial = {&partial, &partial};
static size_t mapped_bytes, next_offset, dense_spans;
static size_t committed_bytes, peak_committed_bytes;

static THREAD_LOCAL size_t released_by_me;

static size_t count_of_mask(uint32_t mask)
{
    return (size_t)__builtin_popcount(mask);
}

static uint32_t bit_of(const struct span *span)
{
    return 1U << (uintptr_t)span->start / SPAN_BYTES % FRAME_SPANS;
}

static struct frame *frame_of(const struct span *span)
{
    const struct span *first = span - __builtin_ctz(bit_of(span));
    return (struct frame *)((uintptr_t)first - offsetof(struct frame, spans));
}

/* The lowest run of neighbouring spans in a mask. */
static uint32_t first_run(uint32_t mask)
{
    return mask & ~(mask + (mask & -mask));
}

static char *start_of_run(const struct frame *frame, uint32_t run)
{
    return frame->spans[__builtin_ctz(run)].start;
}

static void set_available(struct frame *frame, uint32_t available)
{
    frame->chunk->frames_in_use += available != ALL_SPANS;
    frame->chunk->frames_in_use -= frame->available != ALL_SPANS;
    frame->available = available;
    ring_remove(&frame->link);
    ring_init(&frame->link);
    if (available != 0)
        ring_append(available == ALL_SPANS ? &vacant : &partial, &frame->link);
}

static void advise(struct chunk *chunk, enum advice advice)
{
    if (chunk->advice != advice)
        mtp_os_advise_huge(chunk->start, chunk->bytes, advice == HUGE_PAGES);
    chunk->advice = advice;
}

/* ---- Growth ---- */

static bool add_frame(struct chunk *chunk, char *start)
{
    struct frame *frame = mtp_meta_alloc(sizeof *frame);
    if (!frame)
        return false;
    *frame = (struct frame){.chunk = chunk, .available = ALL_SPANS};
    for (size_t i = 0; i < FRAME_SPANS; i++)
        frame->spans[i].start = start + i * SPAN_BYTES;
    if (!mtp_pagemap_add(frame->spans)) {
        mtp_meta_free(frame, sizeof *frame);
        return false;
    }
    ring_append(&vacant, &frame->link);
    return true;
}

static bool add_chunk(size_t bytes)
{
    struct chunk *chunk = mtp_meta_alloc(sizeof *chunk);
    if (!chunk)
        return false;
    uintptr_t window = mtp_pagemap_window_address();
    *chunk =
        (struct chunk){.start = mtp_os_map(bytes, FRAME_BYTES, window ? window + next_offset : 0)};
    if (chunk->start) {
        while (chunk->bytes < bytes && add_frame(chunk, chunk->start + chunk->bytes))
            chunk->bytes += FRAME_BYTES;
        mtp_os_unmap(chunk->start + chunk->bytes, bytes - chunk->bytes);
    }
    if (chunk->bytes == 0) {
        mtp_meta_free(chunk, sizeof *chunk);
        return false;
    }
    mapped_bytes += chunk->bytes;
    /* With a gap: to merge two mappings, the kernel would wait for a huge page to be cleared. */
    next_offset += chunk->bytes + FRAME_BYTES;
    TRACE("chunk bytes=%zu mapped=%zu", chunk->bytes, mapped_bytes);
    return true;
}

static struct frame *find_frame(void)
{
    if (!ring_is_empty(&partial))
        return ring_first(&partial);
    if (ring_is_empty(&vacant)) {
        /* SGI's rule: twice the request, and a sixteenth of the heap. */
        size_t bytes = round_up(2 * SPAN_BYTES + mapped_bytes / 16, FRAME_BYTES);
        if (!add_chunk(bytes) && bytes > FRAME_BYTES)
            add_chunk(FRAME_BYTES);
    }
    return ring_first(&vacant);
}

static uint32_t commit(struct frame *frame, bool dense)
{
    dense_spans += dense;
    bool heap_is_large = dense_spans > FRAME_SPANS;
    uint32_t mask = frame->available;
    if (!dense || !heap_is_large)
        mask &= -mask;
    advise(frame->chunk,
           mask == ALL_SPANS && setting(MTPOOL_OPT_HUGEPAGES) ? HUGE_PAGES : SMALL_PAGES);
    set_available(frame, frame->available & ~mask);
    committed_bytes += count_of_mask(mask & ~frame->stuck) * SPAN_BYTES;
    peak_committed_bytes = max_size(peak_committed_bytes, committed_bytes);
    frame->stuck &= ~mask;
    return mask;
}

size_t mtp_chunk_commit(struct ring *spans, bool dense)
{
    mtp_lock(&lock);
    struct frame *frame = find_frame();
    uint32_t mask = frame ? commit(frame, dense) : 0;
    mtp_unlock(&lock);

    /* Paged in before they are shared, or two threads would each clear the same huge page. */
    for (uint32_t rest = mask; rest != 0; rest ^= first_run(rest)) {
        char *start = start_of_run(frame, rest);
        size_t bytes = count_of_mask(first_run(rest)) * SPAN_BYTES;
        if (dense)
            mtp_os_populate(start, bytes);
        if (setting(MTPOOL_OPT_DEBUG))
            memset(start, POISON, bytes);
    }
    for (uint32_t rest = mask; rest != 0; rest &= rest - 1)
        ring_append(spans, &frame->spans[__builtin_ctz(rest)].link);
    return count_of_mask(mask);
}

/* ---- Release ---- */

/* Releases what is offered of this frame, and returns how many spans that was. */
static size_t release(struct frame *frame)
{
    uint32_t offered = frame->offered, available = frame->available | offered;
    uint32_t resident = offered | frame->stuck;
    frame->offered = 0;
    frame->stuck = resident;
    set_available(frame, available);
    if (available != ALL_SPANS)
        advise(frame->chunk, SMALL_PAGES);

    /* Runs take in spans that went before, so that a vacant frame loses its page table too, and
     * can be a huge page again. */
    for (uint32_t rest = available; rest != 0; rest ^= first_run(rest)) {
        uint32_t run = first_run(rest);
        if ((run & resident) &&
            mtp_os_release(start_of_run(frame, run), count_of_mask(run) * SPAN_BYTES))
            frame->stuck &= ~run;
    }
    committed_bytes -= count_of_mask(resident & ~frame->stuck) * SPAN_BYTES;
    return count_of_mask(offered);
}

size_t mtp_chunk_release(struct ring *spans, size_t count)
{
    mtp_lock(&lock);
    size_t before = committed_bytes, released = 0;
    RING_EACH (struct span, span, spans)
        frame_of(span)->offered |= bit_of(span);
    RING_EACH (struct span, span, spans) {
        struct frame *frame = frame_of(span);
        if (frame->offered != 0 && (frame->available | frame->offered) == ALL_SPANS)
            released += release(frame);
    }
    RING_EACH (struct span, span, spans) {
        struct frame *frame = frame_of(span);
        if (frame->offered != 0 && released < count)
            released += release(frame);
        frame->offered = 0;
        if (frame->available & bit_of(span)) {
            ring_remove(&span->link);
            mtp_span_drop_bitmap(span);
        }
    }
    size_t bytes = before - committed_bytes;
    mtp_unlock(&lock);
    if (bytes > 0)
        TRACE("release bytes=%zu committed=%zu", bytes, before - bytes);
    released_by_me += bytes;
    return bytes;
}

size_t mtp_chunk_released_bytes(void)
{
    return released_by_me;
}

static void remove_chunk(struct chunk *chunk)
{
    for (size_t offset = 0; offset < chunk->bytes; offset += FRAME_BYTES) {
        struct frame *frame = frame_of(span_of(chunk->start + offset));
        committed_bytes -= count_of_mask(frame->stuck) * SPAN_BYTES;
        ring_remove(&frame->link);
        mtp_pagemap_remove(frame->spans);
        mtp_meta_free(frame, sizeof *frame);
    }
    mapped_bytes -= chunk->bytes;
    mtp_os_unmap(chunk->start, chunk->bytes);
    mtp_meta_free(chunk, sizeof *chunk);
}

void mtp_chunk_unmap_vacant(void)
{
    mtp_lock(&lock);
    for (struct ring *kept = &vacant; kept->next != &vacant;) {
        struct chunk *chunk = ((struct frame *)(void *)kept->next)->chunk;
        if (chunk->frames_in_use == 0)
            remove_chunk(chunk);
        else
            kept = kept->next;
    }
    mtp_unlock(&lock);
}

void mtp_chunk_add_stats(mtpool_stats *stats)
{
    mtp_lock(&lock);
    stats->committed_bytes = committed_bytes;
    stats->peak_committed_bytes = peak_committed_bytes;
    mtp_unlock(&lock);
}

void mtp_chunk_lock_for_fork(bool take)
{
    mtp_lock_for_fork(&lock, take);
}
