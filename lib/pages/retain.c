#include "retain.h"

#include "../base/cpu.h"
#include "../base/os.h"
#include "pagemap.h"

#define BOUND_BYTES (32 * MIB)
/* Free runs stop short of the bound, so that a few free pages in spans do not call for a sweep. */
#define MOST_RUN_BYTES (30 * MIB)
#define LEAST_RUN_BYTES (4 * MIB)
/* Pages that are needed again this soon should have been kept. */
#define REGRET_MS 1000

struct heap_totals mtp_totals;

/* Atomic. Races among them cost a little accuracy in a heuristic. */
static struct {
    _Alignas(CACHE_LINE) size_t regretted; /* what the allowance has grown by */
    size_t refused;
    _Alignas(CACHE_LINE) size_t lately_released; /* with no long pause since */
    uint64_t active_at;
} history;

static THREAD_LOCAL size_t released_by_me;

static size_t least_allowance(void)
{
    return max_size(LEAST_RUN_BYTES, mtp_shard_count() * FRAME_BYTES);
}

static size_t run_allowance(void)
{
    size_t chosen = setting(MTPOOL_OPT_RETAIN), in_use = total_of(&mtp_totals.in_use);
    if (chosen != AUTO_RETAIN)
        return chosen;
    size_t least = least_allowance() + in_use / 8;
    return min_size(least + PEEK(history.regretted), MOST_RUN_BYTES + in_use / 2);
}

/* A heap that has just released more than BOUND_BYTES is likely to stay small, unless it has wanted
 * those pages back. So its bound is lower, and free pages in spans are released too. */
static size_t page_bound(void)
{
    size_t chosen = setting(MTPOOL_OPT_RETAIN);
    if (chosen != AUTO_RETAIN)
        return chosen;
    size_t base = BOUND_BYTES;
    if (PEEK(history.lately_released) > BOUND_BYTES)
        base = min_size(base, least_allowance() + PEEK(history.regretted));
    return base + total_of(&mtp_totals.in_use) / 2;
}

size_t mtp_retain_surplus_runs(void)
{
    return excess(excess(total_of(&mtp_totals.free_runs), PEEK(history.refused)), run_allowance());
}

size_t mtp_retain_surplus_pages(void)
{
    size_t held = total_of(&mtp_totals.free_runs) + total_of(&mtp_totals.free_pages);
    return excess(excess(held, PEEK(history.refused)), page_bound());
}

bool mtp_retain_may_have_surplus_pages(void)
{
    size_t unused = excess(PEEK(mtp_totals.committed), total_of(&mtp_totals.in_use));
    return unused + mtp_shard_count() * GAUGE_DRIFT > page_bound();
}

bool mtp_retain_has_room_for_huge_pages(void)
{
    return run_allowance() >= (mtp_shard_count() + 1) * (FRAME_BYTES / 2);
}

/* What the allowance has learnt is forgotten after a pause, so a rare burst leaves little. */
static void note_activity(void)
{
    uint64_t now = mtp_os_milliseconds();
    if (now >= PEEK(history.active_at) + REGRET_MS) {
        POKE(history.lately_released, 0);
        POKE(history.regretted, 0);
    }
    POKE(history.active_at, now);
}

void mtp_retain_add_committed(size_t bytes)
{
    size_t committed = __atomic_add_fetch(&mtp_totals.committed, bytes, __ATOMIC_RELAXED);
    size_t peak = PEEK(mtp_totals.peak_committed);
    while (peak < committed &&
           !__atomic_compare_exchange_n(&mtp_totals.peak_committed, &peak, committed, true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

void mtp_retain_note_commit(size_t bytes)
{
    mtp_retain_add_committed(bytes);
    note_activity();
    size_t lately = PEEK(history.lately_released), again = min_size(bytes, lately);
    if (again > 0) {
        POKE(history.lately_released, lately - again);
        POKE(history.regretted, min_size(PEEK(history.regretted) + 2 * again, SIZE_MAX / 4));
    }
}

void mtp_retain_note_release(size_t bytes)
{
    ATOMIC_ADD(mtp_totals.committed, -bytes);
    released_by_me += bytes;
    note_activity();
    POKE(history.lately_released, PEEK(history.lately_released) + bytes);
    /* Releases shrink the allowance, so that it stays small while the heap is mostly shrinking. */
    POKE(history.regretted, excess(PEEK(history.regretted), bytes / 2));
    TRACE("release bytes=%zu committed=%zu", bytes, PEEK(mtp_totals.committed));
}

void mtp_retain_note_refusal(size_t bytes)
{
    ATOMIC_ADD(history.refused, bytes);
}

void mtp_retain_reset(void)
{
    POKE(history.regretted, 0);
    POKE(history.refused, 0);
    POKE(history.lately_released, 0);
}

size_t mtp_retain_released_by_me(void)
{
    return released_by_me;
}
