/* How much free memory is kept. No clock is needed to give the rest back:
 *
 *   whenever a call returns, free runs + free pages in spans <= 32 MiB + half of what is in use
 *
 * Within that bound, free runs have a smaller allowance, which grows when pages that were just
 * released are wanted again. MTPOOL_RETAIN replaces both. */
#ifndef MTP_RETAIN_H
#define MTP_RETAIN_H

#include "../base/settings.h"

/* Bytes in the whole process. All atomic. */
struct heap_totals {
    _Alignas(CACHE_LINE) size_t in_use; /* blocks that are live or cached */
    size_t free_runs;                   /* dirty units */
    size_t free_pages;                  /* inside spans, and not released */
    _Alignas(CACHE_LINE) size_t committed, peak_committed;
};

EXTERN struct heap_totals mtp_totals;

/* A total can dip below zero, when one shard publishes a fall before another publishes its rise. */
static inline size_t total_of(const size_t *total)
{
    return non_negative(PEEK(*total));
}

/* One shard's part of one of the first three totals, guarded by that shard's lock. It is added to
 * the total only when it has drifted this far, so that the total is seldom written. A chosen
 * MTPOOL_RETAIN may be smaller than that, so then free pages are added at once. */
#define GAUGE_DRIFT (256 * KIB)

struct gauge {
    size_t bytes, published;
};

/* Sums wrap, so `bytes` may be a negative number. */
/* NOLINTNEXTLINE(readability-non-const-parameter): it does not see the atomic add */
static inline void gauge_add(struct gauge *gauge, size_t *total, size_t bytes)
{
    POKE(gauge->bytes, gauge->bytes + bytes);
    size_t drift = gauge->bytes - gauge->published;
    bool is_exact = total != &mtp_totals.in_use && setting(MTPOOL_OPT_RETAIN) != AUTO_RETAIN;
    if (unlikely(drift + GAUGE_DRIFT > 2 * GAUGE_DRIFT || gauge->bytes == 0 || is_exact)) {
        ATOMIC_ADD(*total, drift);
        gauge->published = gauge->bytes;
    }
}

/* How far the free runs exceed their allowance. */
size_t mtp_retain_surplus_runs(void);
/* How far free runs and free pages in spans together exceed the bound. */
size_t mtp_retain_surplus_pages(void);
/* False if the bound would hold even if every committed byte that is not in use were free. */
bool mtp_retain_may_have_surplus_pages(void);
/* Whether the allowance has room for the unused part of a huge page in each shard. */
bool mtp_retain_has_room_for_huge_pages(void);

/* The count alone; `bytes` may be a negative number. The two after it also steer the allowance. */
void mtp_retain_add_committed(size_t bytes);
void mtp_retain_note_commit(size_t bytes);
void mtp_retain_note_release(size_t bytes);
/* Pages that the system will not take, as under mlockall, are kept beyond the bound. */
void mtp_retain_note_refusal(size_t bytes);
/* For a trim: the allowance is small again. */
void mtp_retain_reset(void);

/* All that this thread has released. */
size_t mtp_retain_released_by_me(void);

#endif
