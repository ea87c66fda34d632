/* A chunk is one mapping, made of frames. A frame is the size of a huge page, and holds 32 spans.
 *
 * The kernel fills in the holes of a huge page that is advised as such, so:
 *
 *   a chunk with a partly committed frame is never advised huge, once any release in it has ended.
 *
 * Partial frames are used up first, so by the time a vacant frame is taken there are none, and its
 * chunk can be advised huge again. Advice goes to whole chunks, so it never splits a mapping.
 *
 * Mapping and releasing are errands, run outside the lock. */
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
    struct ring link; /* in `vacant` or `partial`; alone when no span is available */
    struct chunk *chunk;
    uint32_t available; /* neither committed nor being released */
    uint32_t stuck;     /* given up, but the system has not taken their pages */
    uint32_t offered;   /* while a release chooses */
    struct span spans[FRAME_SPANS];
};

static struct lock lock = LOCK_INIT(RANK_CHUNK);
/* All guarded by the lock. A trace peeks at committed_bytes. */
static struct ring vacant = {&vacant, &vacant}, partial = {&partial, &partial};
static size_t mapped_bytes, dense_spans;
static size_t committed_bytes, peak_committed_bytes;

/* An errand hides free memory for a long time, so fork and a failing request wait for them. */
static struct gate errands = GATE_INIT;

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

static void lock_with_no_errands(void)
{
    mtp_gate_close(&errands);
    mtp_lock(&lock);
    mtp_gate_open(&errands);
}

/* ---- Growth ---- */

static bool add_frame(struct ring *frames, struct chunk *chunk, char *start)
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
    ring_append(frames, &frame->link);
    return true;
}

/* Maps a chunk that no other thread knows of yet, and puts its frames on the ring. */
static struct chunk *make_chunk(struct ring *frames, size_t bytes)
{
    struct chunk *chunk = mtp_meta_alloc(sizeof *chunk);
    if (!chunk)
        return NULL;
    uintptr_t place = mtp_pagemap_book(bytes);
    *chunk = (struct chunk){.start = mtp_os_map(bytes, FRAME_BYTES, place)};
    if (chunk->start) {
        while (chunk->bytes < bytes && add_frame(frames, chunk, chunk->start + chunk->bytes))
            chunk->bytes += FRAME_BYTES;
        mtp_os_unmap(chunk->start + chunk->bytes, bytes - chunk->bytes);
    }
    if (chunk->bytes == 0) {
        mtp_pagemap_cancel(place, bytes);
        mtp_meta_free(chunk, sizeof *chunk);
        return NULL;
    }
    return chunk;
}

static enum advice advice_for_whole_frames(void)
{
    return setting(MTPOOL_OPT_HUGEPAGES) ? HUGE_PAGES : SMALL_PAGES;
}

/* Drops the lock meanwhile. Several threads may grow at once, which costs only address space. */
static void grow(bool whole_frame)
{
    /* SGI's rule: twice the request, and a sixteenth of the heap. */
    size_t bytes = round_up(2 * SPAN_BYTES + mapped_bytes / 16, FRAME_BYTES);
    mtp_unlock(&lock);
    mtp_gate_enter(&errands);
    struct ring frames = {&frames, &frames};
    struct chunk *chunk = make_chunk(&frames, bytes);
    if (!chunk && bytes > FRAME_BYTES)
        chunk = make_chunk(&frames, FRAME_BYTES);
    if (!chunk) {
        mtp_gate_leave(&errands);
        lock_with_no_errands();
        return;
    }
    advise(chunk, whole_frame ? advice_for_whole_frames() : SMALL_PAGES);
    mtp_lock(&lock);
    mtp_gate_leave(&errands);
    RING_EACH (struct frame, frame, &frames)
        ring_move(&vacant, &frame->link);
    mapped_bytes += chunk->bytes;
    TRACE("chunk bytes=%zu mapped=%zu", chunk->bytes, mapped_bytes);
}

static uint32_t commit(struct frame *frame, bool whole_frame)
{
    uint32_t mask = whole_frame ? frame->available : frame->available & -frame->available;
    advise(frame->chunk, mask == ALL_SPANS ? advice_for_whole_frames() : SMALL_PAGES);
    set_available(frame, frame->available & ~mask);
    POKE(committed_bytes, committed_bytes + count_of_mask(mask & ~frame->stuck) * SPAN_BYTES);
    peak_committed_bytes = max_size(peak_committed_bytes, committed_bytes);
    frame->stuck &= ~mask;
    return mask;
}

/* Past its first frame. But the rest of a partial one is small pages, which wait for more proof. */
static bool heap_is_large(void)
{
    return ++dense_spans > FRAME_SPANS ||
           (ring_is_empty(&partial) && committed_bytes >= FRAME_BYTES);
}

size_t mtp_chunk_commit(struct ring *spans, bool dense)
{
    mtp_lock(&lock);
    bool whole_frame = dense && heap_is_large();
    if (ring_is_empty(&partial) && ring_is_empty(&vacant))
        grow(whole_frame);
    struct frame *frame = ring_first(ring_is_empty(&partial) ? &vacant : &partial);
    uint32_t mask = frame ? commit(frame, whole_frame) : 0;
    mtp_unlock(&lock);

    /* Paged in before they are shared, or two threads would each clear the same huge page. */
    for (uint32_t rest = mask; rest != 0; rest ^= first_run(rest)) {
        char *start = start_of_run(frame, rest);
        size_t bytes = count_of_mask(first_run(rest)) * SPAN_BYTES;
        if (dense) {
            *(volatile char *)start = 0; /* a plain fault does not hold up others' mmap */
            mtp_os_populate(start, bytes);
        }
        if (setting(MTPOOL_OPT_DEBUG))
            memset(start, POISON, bytes);
    }
    for (uint32_t rest = mask; rest != 0; rest &= rest - 1) {
        struct span *span = &frame->spans[__builtin_ctz(rest)];
        span->sparse = !dense;
        ring_append(spans, &span->link);
    }
    return count_of_mask(mask);
}

/* ---- Release ---- */

/* Makes what is offered of this span's frame the caller's alone, as the span's `claim`. Returns how
 * many spans were offered. */
static size_t claim(struct span *span)
{
    struct frame *frame = frame_of(span);
    uint32_t offered = frame->offered;
    frame->offered = 0;
    frame->stuck |= offered;
    /* Runs take in spans that went before, so that a vacant frame loses its page table too, and
     * can be a huge page again. */
    for (uint32_t rest = frame->available | offered; rest != 0; rest ^= first_run(rest))
        if (first_run(rest) & frame->stuck)
            span->claim |= first_run(rest);
    set_available(frame, frame->available & ~span->claim);
    if (span->claim != ALL_SPANS)
        advise(frame->chunk, SMALL_PAGES);
    return count_of_mask(offered);
}

/* Moves the spans that are to go to `chosen`. One span of each frame holds the claim. */
static void choose(struct ring *spans, size_t count, struct ring *chosen)
{
    size_t claimed = 0;
    mtp_lock(&lock);
    RING_EACH (struct span, span, spans)
        frame_of(span)->offered |= bit_of(span);
    RING_EACH (struct span, span, spans) {
        struct frame *frame = frame_of(span);
        if (frame->offered != 0 && (frame->available | frame->offered) == ALL_SPANS)
            claimed += claim(span);
    }
    RING_EACH (struct span, span, spans) {
        struct frame *frame = frame_of(span);
        if (frame->offered != 0 && claimed < count)
            claimed += claim(span);
        frame->offered = 0;
        if (frame->stuck & bit_of(span))
            ring_move(chosen, &span->link);
    }
    mtp_unlock(&lock);
}

/* Returns the bytes that are gone. */
static size_t release(struct frame *frame, uint32_t claimed)
{
    uint32_t gone = 0;
    for (uint32_t rest = claimed; rest != 0; rest ^= first_run(rest))
        if (mtp_os_release(start_of_run(frame, rest), count_of_mask(first_run(rest)) * SPAN_BYTES))
            gone |= first_run(rest);

    mtp_lock(&lock);
    size_t bytes = count_of_mask(gone & frame->stuck) * SPAN_BYTES;
    POKE(committed_bytes, committed_bytes - bytes);
    frame->stuck &= ~gone;
    set_available(frame, frame->available | claimed);
    if (frame->available != ALL_SPANS) /* again: a commit may have advised it meanwhile */
        advise(frame->chunk, SMALL_PAGES);
    mtp_unlock(&lock);
    return bytes;
}

size_t mtp_chunk_release(struct ring *spans, size_t count)
{
    struct ring chosen = {&chosen, &chosen};
    mtp_gate_enter(&errands);
    choose(spans, count, &chosen);
    RING_EACH (struct span, span, &chosen) {
        mtp_span_drop_bitmap(span);
        if (span->claim == 0)
            ring_remove(&span->link);
    }
    size_t bytes = 0;
    for (struct span *span; (span = ring_take_first(&chosen));) {
        uint32_t claimed = span->claim;
        span->claim = 0;
        bytes += release(frame_of(span), claimed);
    }
    mtp_gate_leave(&errands);
    if (bytes > 0)
        TRACE("release bytes=%zu committed=%zu", bytes, PEEK(committed_bytes));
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
        POKE(committed_bytes, committed_bytes - count_of_mask(frame->stuck) * SPAN_BYTES);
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
    lock_with_no_errands();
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
    mtp_gate_close_for_fork(&errands, take);
    mtp_lock_for_fork(&lock, take);
}
