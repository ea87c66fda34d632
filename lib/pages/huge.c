#include "huge.h"

#include "../base/cpu.h"
#include "../base/gate.h"
#include "../base/os.h"
#include "../base/ticker.h"
#include "growth.h"

/* A program with less than this in use stays on small pages, and so stays small. */
#define LEAST_HEAP_BYTES (2 * MIB)
/* An arena with more released units than this fills them in before it maps another frame. */
#define MOST_HOLE_BYTES (2 * FRAME_BYTES)
/* Paging in ahead stops at this much, or at this share of the arena. */
#define MOST_AHEAD_BYTES (FRAME_BYTES + FRAME_BYTES / 2)
#define AHEAD_SHARE 16
#define STEP_BYTES (256 * KIB)
/* A huge page is slow if it takes longer than its small pages would. After so many in a row, they
 * are left alone for a while. */
#define SLOW_MICROSECONDS 1000
#define SLOW_IN_A_ROW 2
#define PAUSE_MS 2000

/* Atomic. */
static struct {
    size_t in_a_row;
    uint64_t paused_until;
} slow_faults;

static bool suits_huge_pages(const struct arena *arena)
{
    /* With larger base pages, a huge page is far larger than a frame. */
    return setting(MTPOOL_OPT_HUGEPAGES) && !setting(MTPOOL_OPT_SYSCALLS) &&
           mtp_os_page_bytes() == 4 * KIB && total_of(&mtp_totals.in_use) >= LEAST_HEAP_BYTES &&
           excess(arena_bytes(arena, FREE), arena_bytes(arena, DIRTY)) <= MOST_HOLE_BYTES &&
           mtp_retain_has_room_for_huge_pages();
}

/* ---- Paging in ----
 *
 * On a virtual machine whose host has taken its free huge pages away, the first touch of one takes
 * milliseconds, and stalls whatever else would run on that CPU. Small pages are quicker then. */

static bool are_huge_pages_slow(void)
{
    return PEEK(slow_faults.in_a_row) >= SLOW_IN_A_ROW &&
           mtp_os_milliseconds() < PEEK(slow_faults.paused_until);
}

static void page_in_huge(char *frame)
{
    mtp_os_advise_huge(frame, FRAME_BYTES, true);
    uint64_t started = mtp_os_cpu_microseconds();
    *(volatile char *)frame = 0; /* a plain fault holds up nobody's mmap */
    bool is_slow = mtp_os_cpu_microseconds() - started > SLOW_MICROSECONDS;
    POKE(slow_faults.in_a_row, is_slow ? PEEK(slow_faults.in_a_row) + 1 : 0);
    if (is_slow)
        POKE(slow_faults.paused_until, mtp_os_milliseconds() + PAUSE_MS);
    mtp_os_populate(frame, FRAME_BYTES); /* in case the system had no huge page */
}

/* One thread at a time, or a crowd that finds no READY unit would page in a frame each. The others
 * take small pages meanwhile. */
struct arena *mtp_huge_grow(struct arena *home)
{
    if (!suits_huge_pages(home) || are_huge_pages_slow() ||
        __atomic_exchange_n(&home->is_paging_in, true, __ATOMIC_RELAXED))
        return NULL;
    struct arena *arena = mtp_growth_map_ready(home, page_in_huge);
    POKE(home->is_paging_in, false);
    return arena;
}

/* ---- Ahead of a growing heap ---- */

/* In steps, so that a request that wants this CPU need not wait. The kernel makes a huge page of
 * them later, at its own pace. */
static void page_in_small(char *frame)
{
    mtp_os_advise_huge(frame, FRAME_BYTES, false);
    for (size_t at = 0; at < FRAME_BYTES; at += STEP_BYTES) {
        if (!mtp_os_populate(frame + at, STEP_BYTES))
            mtp_os_touch(frame + at, STEP_BYTES);
        mtp_os_yield();
    }
    mtp_os_advise_huge(frame, FRAME_BYTES, true);
}

/* The frame is in no arena yet, so nobody who closes the gate has to wait for it. */
static void page_in_ahead(char *frame)
{
    mtp_gate_leave();
    (are_huge_pages_slow() ? page_in_small : page_in_huge)(frame);
    mtp_gate_enter();
}

static bool is_short_of_ready_units(const struct arena *arena)
{
    return arena_bytes(arena, READY) + FRAME_BYTES / 2 <
           min_size(PEEK(arena->mapped_bytes) / AHEAD_SHARE, MOST_AHEAD_BYTES);
}

void mtp_huge_note_use(struct arena *arena)
{
    if (ticker_is_on() && !PEEK(arena->is_growing) && is_short_of_ready_units(arena) &&
        suits_huge_pages(arena)) {
        POKE(arena->is_growing, true);
        ticker_call();
    }
}

bool mtp_huge_page_in_ahead(void)
{
    static size_t turn;
    for (size_t left = mtp_shard_count(); left > 0; left--) {
        struct arena *arena = &mtp_arenas[turn++ % mtp_shard_count()];
        if (!PEEK(arena->is_growing))
            continue;
        bool has_grown = is_short_of_ready_units(arena) && suits_huge_pages(arena) &&
                         mtp_growth_map_ready(arena, page_in_ahead) == arena;
        POKE(arena->is_growing, has_grown && is_short_of_ready_units(arena));
        return true;
    }
    return false;
}

/* ---- Holes ---- */

/* The kernel frees no part of a huge page until it is split, and khugepaged would fill in the holes
 * of a frame that is advised to be one. */
static void split_frame_at(char *page)
{
    struct region *region = region_of(page);
    uint64_t frame = frame_bit_of(page);
    if (!(PEEK(region->huge) & frame))
        return;
    mtp_os_advise_huge((void *)((uintptr_t)page & -FRAME_BYTES), FRAME_BYTES, false);
    mtp_os_split_huge_page(page);
    ATOMIC_AND(region->huge, ~frame);
}

bool mtp_huge_make_hole(char *start, size_t bytes)
{
    for (uintptr_t at = (uintptr_t)start; at < (uintptr_t)start + bytes;
         at = round_up(at + 1, FRAME_BYTES))
        split_frame_at((char *)at);
    bool is_gone = mtp_os_release(start, bytes);
    mtp_retain_note_answer(is_gone, bytes);
    return is_gone;
}
