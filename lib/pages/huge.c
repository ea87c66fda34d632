#include "huge.h"

#include "../base/cpu.h"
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

bool mtp_huge_is_wanted(const struct arena *arena)
{
    /* With larger base pages, a huge page is far larger than a frame. */
    return setting(MTPOOL_OPT_HUGEPAGES) && !setting(MTPOOL_OPT_SYSCALLS) &&
           mtp_os_page_bytes() == 4 * KIB && total_of(&mtp_totals.in_use) >= LEAST_HEAP_BYTES &&
           excess(arena_bytes(arena, FREE), arena_bytes(arena, DIRTY)) <= MOST_HOLE_BYTES &&
           mtp_retain_has_room_for_huge_pages();
}

/* ---- Ahead of a growing heap. The first touch of a huge page can take milliseconds. ---- */

static bool is_short_of_ready_units(const struct arena *arena)
{
    return arena_bytes(arena, READY) + FRAME_BYTES / 2 <
           min_size(PEEK(arena->mapped_bytes) / AHEAD_SHARE, MOST_AHEAD_BYTES);
}

void mtp_huge_note_use(struct arena *arena)
{
    if (ticker_is_on() && !PEEK(arena->is_growing) && is_short_of_ready_units(arena) &&
        mtp_huge_is_wanted(arena)) {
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
        bool has_grown = is_short_of_ready_units(arena) && mtp_huge_is_wanted(arena) &&
                         mtp_growth_map_huge(arena) == arena;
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
