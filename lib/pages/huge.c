/* A huge page is paged in many times faster, and spares the TLB. But it is resident as a whole, the
 * kernel frees no part of it until it is split, and khugepaged fills in the holes of any frame that
 * is advised to be one. So only a frame that is wholly free and clean becomes a huge page, and the
 * advice is withdrawn before it gets a hole. */
#include "huge.h"

#include "../base/os.h"
#include "../base/settings.h"

/* A program with less than this in use stays on small pages, and so stays small. */
#define LEAST_HEAP_BYTES (2 * MIB)
#define LEAST_TRUSTED_BYTES (8 * MIB)
#define MOST_TRUSTED_BYTES (64 * MIB)

static bool heap_suits_huge_pages(void)
{
    /* With larger base pages, a huge page is far larger than a frame. */
    return setting(MTPOOL_OPT_HUGEPAGES) && mtp_os_page_bytes() == 4 * KIB &&
           total_of(&mtp_totals.in_use) >= LEAST_HEAP_BYTES && mtp_retain_has_room_for_huge_pages();
}

/* Some programs fill their large blocks, and others barely touch them. So one such block gets small
 * pages, as a probe. If its middle is resident by the time of the next request, the arena trusts
 * the program with huge pages for about as much again as it has mapped. */
static bool spend_trust(struct arena *arena, size_t bytes)
{
    if (arena->trusted_bytes < bytes && arena->probe && mtp_os_is_resident(arena->probe)) {
        arena->trusted_bytes =
            min_size(arena->mapped_bytes + LEAST_TRUSTED_BYTES, MOST_TRUSTED_BYTES);
        arena->probe = NULL;
    }
    if (arena->trusted_bytes < bytes)
        return false;
    arena->trusted_bytes -= bytes;
    return true;
}

/* A page of the block's middle third. Not the very middle, which a sparse table may well touch. */
static void set_probe(struct extent extent, size_t block_bytes)
{
    const char *page = extent_start(extent) + block_bytes / 16 * 7;
    if (!bits_test(extent.region->dirty, unit_of(page)))
        extent.region->arena->probe = page;
}

static bool advise_frames(struct region *region, uint64_t frames, bool huge)
{
    bool taken = true;
    for (; frames != 0; frames ^= lowest_stretch(frames)) {
        struct extent extent = extent_of_frames(region, lowest_stretch(frames));
        if (huge && lowest_stretch(frames) & region->page_table)
            mtp_os_renew(extent_start(extent), extent_bytes(extent));
        taken &= mtp_os_advise_huge(extent_start(extent), extent_bytes(extent), huge);
    }
    return taken;
}

/* If any of the frames is advised, the whole region loses its advice, so that the kernel can join
 * it into one mapping again. The huge pages that it has already stay as they are. */
static void withdraw_advice(struct region *region, uint64_t frames)
{
    if (region->advised & frames) {
        advise_frames(region, region->mapped, false);
        region->advised = 0;
    }
    region->page_table |= frames;
}

static uint64_t vacant_frames(const struct region *region, uint64_t among)
{
    return mtp_arena_frames_where(region->dirty, mtp_arena_frames_where(region->free, among, true),
                                  false);
}

/* The vacant frames just above are advised in the same call, since they are likely to be next. */
static bool make_huge(struct region *region, uint64_t frames)
{
    if (frames & ~region->advised) {
        uint64_t above = vacant_frames(region, region->mapped) & -(frames & -frames);
        uint64_t unadvised = (frames | lowest_stretch(above)) & ~region->advised;
        if (!advise_frames(region, unadvised, true))
            return false;
        region->advised |= unadvised;
        region->page_table &= ~unadvised;
    }
    region->huge |= frames;
    region->split &= ~frames;
    return true;
}

void mtp_huge_mend(struct extent extent)
{
    struct region *region = extent.region;
    uint64_t frames =
        mtp_arena_frames_where(region->free, region->split & extent_frames(extent), true);
    if (likely(frames == 0) || !heap_suits_huge_pages())
        return;
    region->split &= ~frames;
    for (; frames != 0; frames &= frames - 1) {
        struct extent frame = extent_of_frames(region, frames & -frames);
        if (!mtp_os_release(extent_start(frame), FRAME_BYTES))
            continue;
        mtp_retain_add_committed(-mtp_arena_set_dirty(frame, false));
        region->arena->trusted_bytes += FRAME_BYTES;
    }
}

struct extent mtp_huge_choose_pages(struct extent extent, const struct run_request *request)
{
    struct region *region = extent.region;
    uint64_t vacant = vacant_frames(region, extent_frames(extent));
    bool wanted = vacant != 0 && heap_suits_huge_pages() &&
                  (request->touch != TOUCH_UNKNOWN ||
                   spend_trust(region->arena, count_bits(vacant) * FRAME_BYTES));
    if (wanted && make_huge(region, vacant)) {
        struct extent frames = extent_of_frames(region, vacant);
        return (struct extent){region, min_size(extent.first, frames.first),
                               max_size(extent.end, frames.end)};
    }
    if (request->touch == TOUCH_UNKNOWN)
        set_probe(extent, request->first_block_bytes);
    withdraw_advice(region, vacant);
    return extent;
}

void mtp_huge_prepare_hole(struct extent extent)
{
    struct region *region = extent.region;
    withdraw_advice(region, extent_frames(extent));
    for (uint64_t frames = region->huge & extent_frames(extent); frames != 0; frames &= frames - 1)
        mtp_os_split_huge_page(region->start + lowest_bit(frames) * FRAME_BYTES);
    region->split |= region->huge & extent_frames(extent);
    region->huge &= ~extent_frames(extent);
}

/* Releasing a huge page refunds the trust that was spent on it. Otherwise a heap that keeps
 * shrinking and growing would keep running out of trust, and probing again. */
void mtp_huge_note_release(struct extent extent)
{
    struct region *region = extent.region;
    size_t bytes = count_bits(region->huge & extent_frames(extent)) * FRAME_BYTES;
    if (region->arena->trusted_bytes > 0)
        region->arena->trusted_bytes =
            min_size(region->arena->trusted_bytes + bytes, MOST_TRUSTED_BYTES);
    region->huge &= ~extent_frames(extent);
}
