#include "retain.h"

#include "../base/cpu.h"
#include "../base/os.h"
#include "../base/ticker.h"
#include "pagemap.h"

/* The part of the allowance that does not follow what is in use. */
constexpr size_t LEAST_BASE_BYTES = 4 * MIB;
constexpr size_t MOST_BASE_BYTES = 32 * MIB;
/* A few holes in a large heap are not worth splitting its huge pages for. */
constexpr size_t FLOOR_BYTES = 8 * MIB;
constexpr size_t FLOOR_SHARE = 16;
constexpr size_t SHARE_OF_MACHINE = 4;
constexpr size_t SHARE_OF_ADDRESS_LIMIT = 16;
/* Pages that are needed again this soon should have been kept. */
constexpr size_t REGRET_MS = 1000;

struct heap_totals mtp_totals;
alignas(CACHE_LINE) size_t mtp_hand = STOPS_PER_LAP; /* a stamp of 0 is old */

/* Atomic. Races among them cost a little accuracy in a heuristic. */
static struct {
    alignas(CACHE_LINE) size_t regret;
    size_t refused;
    size_t room_by_age; /* the most that waits for the background thread */
    alignas(CACHE_LINE) atomic64 active_at;
} history;

static bool is_retain_chosen()
{
    return setting(MTPOOL_OPT_RETAIN) != AUTO_RETAIN;
}

bool mtp_retain_is_by_age()
{
    return ticker_is_on() && setting(MTPOOL_OPT_BACKGROUND) != 0 && !is_retain_chosen();
}

/* ---- Gauges ---- */

/* So small that the allowance can cover every gauge's drift. With one shard, a write is cheap. */
static size_t tolerance_for_allowance()
{
    size_t shards = mtp_shard_count();
    return shards == 1 ? 64 * KIB : min_size(256 * KIB, 2 * MIB >> log2_up(shards));
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it does not see the atomic add */
NOINLINE void mtp_retain_publish(struct gauge *gauge, size_t *total)
{
    ATOMIC_ADD(*total, gauge->bytes - gauge->published);
    gauge->published = gauge->bytes;
    if (is_retain_chosen() && total == &mtp_totals.kept)
        gauge->tolerance = 0;
    else
        gauge->tolerance = mtp_retain_is_by_age() ? MIB / 2 : tolerance_for_allowance();
}

/* ---- How many bytes to release ---- */

static size_t kept_over(size_t bytes)
{
    return excess(excess(total_of(&mtp_totals.kept), PEEK(history.refused)), bytes);
}

static size_t allowance()
{
    if (is_retain_chosen())
        return setting(MTPOOL_OPT_RETAIN);
    size_t shards = mtp_shard_count(), unpublished = 3 * shards * tolerance_for_allowance();
    size_t in_use = total_of(&mtp_totals.in_use);
    size_t least = max_size(LEAST_BASE_BYTES, shards * FRAME_BYTES) + in_use / 4;
    return min_size(least + PEEK(history.regret), MOST_BASE_BYTES - unpublished + in_use / 2);
}

static size_t resident_bytes()
{
    return PEEK(mtp_totals.committed) + total_of(&mtp_totals.first_level);
}

/* A fork fails if a mapping exceeds the machine's memory, however little of it is resident. */
void mtp_retain_survey_system()
{
    POKE(history.room_by_age, min_size(mtp_os_physical_bytes() / SHARE_OF_MACHINE,
                                       mtp_os_address_limit() / SHARE_OF_ADDRESS_LIMIT));
}

NOINLINE size_t mtp_retain_over_allowance()
{
    size_t limit = setting(MTPOOL_OPT_RESIDENT_LIMIT);
    size_t over_limit =
        unlikely(limit) ? min_size(excess(resident_bytes(), limit), kept_over(0)) : 0;
    size_t by_age = mtp_retain_is_by_age() ? PEEK(history.room_by_age) : 0;
    if (likely(total_of(&mtp_totals.kept) <= LEAST_BASE_BYTES + by_age && !is_retain_chosen()))
        return over_limit;
    return max_size(kept_over(max_size(allowance(), by_age)), over_limit);
}

/* What each zone has paged in ahead is about to be used, and stays. */
size_t mtp_retain_over_peak(size_t committed)
{
    size_t rise = excess(committed, PEEK(mtp_totals.peak_committed));
    if (rise == 0 || is_retain_chosen())
        return 0;
    size_t ahead = mtp_shard_count() * FRAME_BYTES * (ticker_is_on() ? 2 : 1);
    size_t regret = min_size(PEEK(history.regret), MOST_BASE_BYTES + total_of(&mtp_totals.in_use));
    return min_size(rise, kept_over(FRAME_BYTES + ahead + regret));
}

/* Under `auto`, a chosen amount is kept however long it lies unused. */
size_t mtp_retain_over_floor()
{
    if (is_retain_chosen() && setting(MTPOOL_OPT_BACKGROUND) == AUTO_BACKGROUND &&
        !setting(MTPOOL_OPT_REPORT_SECONDS))
        return 0;
    return kept_over(min_size(FLOOR_BYTES, total_of(&mtp_totals.in_use) / FLOOR_SHARE));
}

bool mtp_retain_has_room_for_huge_pages()
{
    return mtp_retain_is_by_age() || allowance() >= (mtp_shard_count() + 1) * (FRAME_BYTES / 2);
}

/* ---- Counting ---- */

bool mtp_retain_has_room(size_t bytes)
{
    size_t limit = setting(MTPOOL_OPT_RESIDENT_LIMIT);
    return likely(limit == 0) || bytes <= excess(limit, resident_bytes());
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it does not see the exchange */
static bool add_if_room(size_t *total, size_t bytes)
{
    size_t before = PEEK(*total);
    do {
        if (!mtp_retain_has_room(bytes))
            return false;
    } while (!__atomic_compare_exchange_n(total, &before, before + bytes, true, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED));
    return true;
}

bool mtp_retain_commit(size_t bytes)
{
    return add_if_room(&mtp_totals.committed, bytes);
}

bool mtp_retain_admit_first_level(size_t bytes)
{
    return add_if_room(&mtp_totals.first_level, bytes);
}

/* After a pause all is forgotten, so that a rare burst leaves little. */
static uint64_t note_activity(struct stock *stock)
{
    uint64_t now = mtp_os_milliseconds(), before = PEEK(history.active_at);
    if (now >= before + REGRET_MS)
        POKE(history.regret, 0);
    if (now != before)
        POKE(history.active_at, now);
    if (now >= stock->released_at + REGRET_MS)
        stock->lately_released = 0;
    return now;
}

NOINLINE void mtp_retain_note_new_pages(struct stock *stock, size_t bytes)
{
    note_activity(stock);
    size_t again = min_size(bytes, stock->lately_released);
    if (again > 0) {
        stock->lately_released -= again;
        size_t regret = PEEK(history.regret), most = MOST_BASE_BYTES + total_of(&mtp_totals.in_use);
        POKE(history.regret, min_size(regret + regret / 2 + 2 * again, max_size(most, regret)));
    }
}

void mtp_retain_note_release(struct stock *stock, size_t bytes)
{
    retain_add_committed(-bytes);
    ATOMIC_ADD(mtp_totals.released, bytes);
    stock->released_at = note_activity(stock);
    stock->lately_released += bytes;
    /* Releases wear the regret down, so that it stays small while the heap is mostly shrinking. */
    if (PEEK(history.regret) > 0)
        POKE(history.regret, excess(PEEK(history.regret), bytes / 2));
}

size_t mtp_retain_note_peak(size_t committed)
{
    size_t peak = PEEK(mtp_totals.peak_committed);
    while (peak < committed &&
           !__atomic_compare_exchange_n(&mtp_totals.peak_committed, &peak, committed, true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
    return max_size(peak, committed);
}

void mtp_retain_note_answer(bool is_taken, size_t bytes)
{
    size_t before = PEEK(history.refused);
    size_t refused = is_taken ? 0 : min_size(before, total_of(&mtp_totals.kept)) + bytes;
    if (refused != before)
        POKE(history.refused, refused);
}

void mtp_retain_reset()
{
    POKE(history.regret, 0);
    POKE(history.refused, 0);
}
