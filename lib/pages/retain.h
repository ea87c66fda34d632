/* How much free memory is kept, and which of it is old. Policy and counts alone.
 *
 * Kept pages are those of free runs, and the free pages inside spans. Two rules limit them:
 *
 *   the allowance   unless the background thread releases pages by age, a call returns only when
 *                   kept <= allowance <= 32 MiB + half of what is in use
 *   the peak        a heap that grows past its peak releases a kept page for each new one
 *
 * Both give way by the *regret*: bytes that were released, and then soon wanted again in the same
 * place. A chosen MTPOOL_RETAIN replaces both. */
#ifndef MTP_RETAIN_H
#define MTP_RETAIN_H

#include "../base/settings.h"

/* Bytes in the whole process. All atomic. */
struct heap_totals {
    alignas(CACHE_LINE) size_t in_use; /* blocks that are live or cached */
    size_t kept;
    alignas(CACHE_LINE) size_t committed, peak_committed;
    size_t released;    /* ever */
    size_t first_level; /* only while there is a resident limit */
};

EXTERN struct heap_totals mtp_totals;

/* A total can dip below zero, when one shard publishes a fall before another publishes its rise. */
static inline size_t total_of(const size_t *total)
{
    return non_negative(PEEK(*total));
}

/* One shard's part of `in_use` or `kept`, guarded by a lock of that shard. It is added to the total
 * only when it has drifted by more than its tolerance, so that the total is seldom written. */
struct gauge {
    size_t bytes, published, tolerance;
};

void mtp_retain_publish(struct gauge *gauge, size_t *total);

/* Sums wrap, so `bytes` may be a negative number. */
static inline void gauge_add(struct gauge *gauge, size_t *total, size_t bytes)
{
    POKE(gauge->bytes, gauge->bytes + bytes);
    if (unlikely(gauge->bytes - gauge->published + gauge->tolerance > 2 * gauge->tolerance))
        mtp_retain_publish(gauge, total);
}

/* The kept pages of one zone, or of one shard's spans. Guarded by that zone's or shard's lock. */
struct stock {
    struct gauge kept;
    size_t lately_released; /* with no long pause since, and not yet wanted again */
    uint64_t released_at;
};

static inline void stock_add(struct stock *stock, size_t bytes)
{
    gauge_add(&stock->kept, &mtp_totals.kept, bytes);
}

/* ---- Age ----
 *
 * Releasing goes round all stocks like the hand of a clock. Pages that became free during the
 * present lap are young, and the hand passes over them; all others are old. */

enum age { YOUNG, OLD };

constexpr size_t STOPS_PER_LAP = 8 * MAX_SHARDS;

EXTERN size_t mtp_hand; /* atomic: stops since the process began */

static inline size_t current_lap()
{
    return PEEK(mtp_hand) / STOPS_PER_LAP;
}

/* Another thread may have started a later lap than that of `hand`. */
static inline bool is_young(size_t lap, size_t hand)
{
    return lap == hand / STOPS_PER_LAP || lap == current_lap();
}

/* ---- How many bytes to release ---- */

/* Whether the background thread stands in for the allowance. */
bool mtp_retain_is_by_age();
/* For that thread, now and then: kept pages must leave room for the program's own mappings. */
void mtp_retain_survey_system();
size_t mtp_retain_over_allowance();
size_t mtp_retain_over_peak(size_t committed);
/* The most that the background thread should release, if they are old. */
size_t mtp_retain_over_floor();
/* Whether the allowance has room for the unused part of a huge page in each shard. */
bool mtp_retain_has_room_for_huge_pages();

/* ---- Counting ---- */

/* MTPOOL_RESIDENT_LIMIT. The first says whether so many more bytes fit now, and the other two count
 * them if they do. */
bool mtp_retain_has_room(size_t bytes);
bool mtp_retain_commit(size_t bytes);
bool mtp_retain_admit_first_level(size_t bytes);

/* Whatever the limit; `bytes` may be a negative number. */
static inline void retain_add_committed(size_t bytes)
{
    ATOMIC_ADD(mtp_totals.committed, bytes);
}

/* These two steer the regret. The first is for bytes that are already counted as committed. The
 * second takes its bytes out of that count. */
void mtp_retain_note_new_pages(struct stock *stock, size_t bytes);
void mtp_retain_note_release(struct stock *stock, size_t bytes);
/* Raises the peak to this, and returns it. */
size_t mtp_retain_note_peak(size_t committed);
/* Pages that the system will not take, as under mlockall, are kept beyond both rules. They are all
 * offered again once it has taken any. */
void mtp_retain_note_answer(bool is_taken, size_t bytes);
/* For a trim: forgets the regret, and what was refused. */
void mtp_retain_reset();

#endif
