#include "huge.h"

#include "../base/cpu.h"
#include "../base/gate.h"
#include "../base/os.h"
#include "../base/ticker.h"
#include "growth.h"

/* A program with less than this in use stays on small pages, and so stays small. */
constexpr size_t LEAST_HEAP_BYTES = 2 * MIB;
/* A zone with more released units than this fills them in before it maps another frame. */
constexpr size_t MOST_HOLE_BYTES = 2 * FRAME_BYTES;
/* Paging in ahead stops at this much, or at this share of the zone. */
constexpr size_t MOST_AHEAD_BYTES = FRAME_BYTES + FRAME_BYTES / 2;
constexpr size_t AHEAD_SHARE = 16;
constexpr size_t STEP_BYTES = 256 * KIB;
/* A huge page is slow if it takes longer than its small pages would. After so many in a row, they
 * are left alone for a while. */
constexpr size_t SLOW_MICROSECONDS = 1000;
constexpr size_t SLOW_IN_A_ROW = 2;
constexpr size_t PAUSE_MS = 2000;
constexpr size_t GROWING_MS = 20;
constexpr size_t CREDIT_MS = 1000;

/* Atomic. */
static struct {
    size_t in_a_row;
    atomic64 paused_until;
} slow_faults;

static bool may_have_huge_pages()
{
    /* With larger base pages, a huge page is far larger than a frame. */
    return setting(MTPOOL_OPT_HUGEPAGES) && !setting(MTPOOL_OPT_SYSCALLS) &&
           mtp_os_page_bytes() == 4 * KIB;
}

static bool suits_huge_pages(const struct zone *zone)
{
    return may_have_huge_pages() && total_of(&mtp_totals.in_use) >= LEAST_HEAP_BYTES &&
           excess(zone_bytes(zone, FREE), zone_bytes(zone, DIRTY)) <= MOST_HOLE_BYTES &&
           mtp_retain_has_room_for_huge_pages() && mtp_retain_has_room(2 * FRAME_BYTES);
}

/* ---- Paging in ----
 *
 * On a virtual machine whose host has taken its free huge pages away, the first touch of one takes
 * milliseconds, and stalls whatever else would run on that CPU. A server is better off with small
 * pages then. A program with one thread is taken to care more for the TLB than for a pause. */

static bool are_huge_pages_slow()
{
    return PEEK(slow_faults.in_a_row) >= SLOW_IN_A_ROW &&
           mtp_os_milliseconds() < PEEK(slow_faults.paused_until);
}

static void page_in_huge(char *frame)
{
    mtp_os_advise_huge(frame, FRAME_BYTES, true);
    uint64_t started = mtp_os_cpu_microseconds();
    *(volatile char *)frame = 0; /* a plain fault holds up nobody's mmap */
    bool is_slow =
        mtp_os_cpu_microseconds() - started > SLOW_MICROSECONDS && mtp_os_thread_count() != 1;
    POKE(slow_faults.in_a_row, is_slow ? PEEK(slow_faults.in_a_row) + 1 : 0);
    if (is_slow)
        POKE(slow_faults.paused_until, mtp_os_milliseconds() + PAUSE_MS);
    mtp_os_populate(frame, FRAME_BYTES); /* in case the system had no huge page */
}

/* One thread at a time, or a crowd that finds no READY unit would page in a frame each. The others
 * take small pages meanwhile. */
struct zone *mtp_huge_grow(struct zone *home)
{
    if (!suits_huge_pages(home) || are_huge_pages_slow() ||
        __atomic_exchange_n(&home->is_paging_in, true, __ATOMIC_RELAXED))
        return nullptr;
    struct zone *zone = mtp_growth_map_ready(home, page_in_huge);
    POKE(home->is_paging_in, false);
    return zone;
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

/* The frame is in no zone yet, so nobody who closes the gate has to wait for it. */
static void page_in_ahead(char *frame)
{
    mtp_gate_leave();
    (are_huge_pages_slow() ? page_in_small : page_in_huge)(frame);
    mtp_gate_enter();
}

static bool is_short_of_ready_units(const struct zone *zone)
{
    return zone_bytes(zone, DIRTY) < MOST_HOLE_BYTES &&
           zone_bytes(zone, READY) + FRAME_BYTES / 2 <
               min_size(PEEK(zone->mapped_bytes) / AHEAD_SHARE, MOST_AHEAD_BYTES);
}

void mtp_huge_note_use(struct zone *zone)
{
    if (!ticker_is_on())
        return;
    POKE(zone->grew_at, mtp_os_milliseconds());
    if (!PEEK(zone->is_growing) && is_short_of_ready_units(zone) && suits_huge_pages(zone)) {
        POKE(zone->is_growing, true);
        ticker_call();
    }
}

static bool is_growing_now(const struct zone *zone)
{
    return mtp_os_milliseconds() < PEEK(zone->grew_at) + GROWING_MS;
}

/* Paging in ahead would then only hold up whichever thread shares a CPU with it. */
static bool is_every_cpu_growing()
{
    size_t growing = 0;
    for (size_t shard = 0; shard < mtp_shard_count(); shard++)
        growing += is_growing_now(&mtp_zones[shard]);
    return growing >= mtp_cpu_count();
}

bool mtp_huge_page_in_ahead()
{
    static size_t turn;
    if (is_every_cpu_growing())
        return false;
    for (size_t left = mtp_shard_count(); left > 0; left--) {
        struct zone *zone = &mtp_zones[turn++ % mtp_shard_count()];
        if (!PEEK(zone->is_growing))
            continue;
        bool has_grown = is_growing_now(zone) && is_short_of_ready_units(zone) &&
                         suits_huge_pages(zone) &&
                         mtp_growth_map_ready(zone, page_in_ahead) == zone;
        POKE(zone->is_growing, has_grown && is_short_of_ready_units(zone));
        return true;
    }
    return false;
}

/* ---- In place of full pages ---- */

/* Atomic. */
static struct {
    size_t bytes;
    atomic64 expires_at;
} credit;

void mtp_huge_note_full(size_t bytes)
{
    uint64_t now = mtp_os_milliseconds();
    if (now >= PEEK(credit.expires_at))
        POKE(credit.bytes, 0);
    if (bytes > 0) {
        ATOMIC_ADD(credit.bytes, bytes);
        POKE(credit.expires_at, now + CREDIT_MS);
    }
}

bool mtp_huge_replaces_full(size_t bytes)
{
    size_t before = PEEK(credit.bytes);
    /* The ends of a block are seldom whole frames, and so earn nothing. */
    return before > 0 && before + 2 * FRAME_BYTES >= bytes && may_have_huge_pages() &&
           mtp_os_milliseconds() < PEEK(credit.expires_at) &&
           __atomic_compare_exchange_n(&credit.bytes, &before, excess(before, bytes), false,
                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

void mtp_huge_forget_full()
{
    POKE(credit.bytes, 0);
}

/* ---- Holes ---- */

static bool has_forked; /* atomic */

void mtp_huge_note_fork()
{
    POKE(has_forked, true);
}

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
    if (PEEK(has_forked))
        ATOMIC_OR(region->holed, frame);
}

bool mtp_huge_make_hole(char *start, size_t bytes)
{
    for (uintptr_t at = (uintptr_t)start; at < (uintptr_t)start + bytes;
         at = round_up(at + 1, FRAME_BYTES))
        split_frame_at((char *)at);
    bool is_gone = mtp_os_release_to_zero(start, bytes);
    mtp_retain_note_answer(is_gone, bytes);
    return is_gone;
}

void mtp_huge_split_again(size_t shard)
{
    struct zone *zone = &mtp_zones[shard];
    zone_lock(zone);
    const struct region *region = zone->newest;
    zone_unlock(zone);
    for (; region; region = region->older)
        for (uint64_t frames = PEEK(region->holed); frames != 0; frames &= frames - 1)
            mtp_os_split_holed_pages(region->start + lowest_bit(frames) * FRAME_BYTES, FRAME_BYTES);
}

void mtp_huge_withdraw_advice(struct extent extent)
{
    mtp_os_advise_huge(extent_start(extent), extent_bytes(extent), false);
    if (~PEEK(extent.region->huge) & extent_frames(extent))
        ATOMIC_OR(extent.region->huge, extent_frames(extent));
}
