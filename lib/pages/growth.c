#include "growth.h"

#include "../base/cpu.h"
#include "../base/os.h"

/* Where a chunk asks to be. With no region, that is in a new one. */
struct site {
    struct region *region;
    uint64_t frames;
    uintptr_t address;
    size_t bytes;
};

/* In the arena's oldest region that has room, so that the heap stays low and its addresses are
 * reused. */
static struct site claim_site(struct arena *arena, size_t least_frames, size_t most_frames)
{
    struct site site = {.bytes = most_frames * FRAME_BYTES};
    for (struct region *region = arena->newest; region; region = region->older) {
        uint64_t unclaimed = ~region->claimed;
        size_t first = bits_find_stretch(&unclaimed, REGION_FRAMES, least_frames, 1);
        if (first == REGION_FRAMES)
            continue;
        size_t end =
            bits_find(&unclaimed, first, min_size(first + most_frames, REGION_FRAMES), false);
        site = (struct site){region, bit_range(first, end),
                             (uintptr_t)region->start + first * FRAME_BYTES,
                             (end - first) * FRAME_BYTES};
    }
    if (site.region)
        site.region->claimed |= site.frames;
    else
        site.address = mtp_pagemap_book_region();
    return site;
}

static void abandon_site(struct site site)
{
    if (!site.region) {
        mtp_pagemap_cancel_region(site.address);
        return;
    }
    arena_lock(site.region->arena);
    site.region->claimed &= ~site.frames | site.region->mapped;
    arena_unlock(site.region->arena);
}

/* A region belongs to the first arena that maps in it. The lock of shard 0's settles a race. */
static struct arena *claim_region(struct region *region, struct arena *home)
{
    arena_lock(mtp_arenas);
    if (!region->arena)
        region->arena = home;
    arena_unlock(mtp_arenas);
    return region->arena;
}

static struct arena *add_chunk(struct arena *home, char *start, size_t bytes)
{
    struct extent extent = extent_of(start, bytes);
    struct region *region = extent.region;
    struct arena *arena = claim_region(region, home);
    mtp_os_advise_huge(start, bytes, false); /* the system's default may be "always" */

    arena_lock(arena);
    if (!region->is_listed) {
        region->is_listed = true;
        region->start = start - (uintptr_t)start % REGION_BYTES;
        region->older = arena->newest;
        arena->newest = region;
    }
    region->claimed |= extent_frames(extent);
    POKE(region->mapped, region->mapped | extent_frames(extent));
    mtp_arena_add_free(extent, false);
    POKE(arena->mapped_bytes, arena->mapped_bytes + bytes);
    arena_unlock(arena);
    TRACE("chunk bytes=%zu mapped=%zu", bytes, PEEK(arena->mapped_bytes));
    return arena;
}

static struct arena *map_chunk(struct arena *home, size_t least_frames, size_t most_frames)
{
    arena_lock(home);
    struct site site = claim_site(home, least_frames, most_frames);
    arena_unlock(home);

    /* If it lands elsewhere, this alignment keeps it within one region. */
    char *start = mtp_os_map(site.bytes, (size_t)1 << log2_up(site.bytes), site.address);
    if (start && mtp_pagemap_cover(start, site.bytes))
        return add_chunk(home, start, site.bytes);
    if (start)
        mtp_os_unmap(start, site.bytes);
    abandon_site(site);
    return NULL;
}

struct arena *mtp_growth_map(struct arena *home, size_t bytes)
{
    /* As in SGI's allocator, a chunk is the request and a share of the heap. */
    size_t least = round_up(bytes, FRAME_BYTES) / FRAME_BYTES;
    size_t most = min_size(least + PEEK(home->mapped_bytes) / 4 / FRAME_BYTES, REGION_FRAMES);
    struct arena *arena = map_chunk(home, least, most);
    return arena || most == least ? arena : map_chunk(home, least, least);
}

static void unmap_frames(struct region *region, uint64_t frames)
{
    struct extent extent = extent_of_frames(region, frames);
    mtp_pagemap_note_unmapping(extent_start(extent), extent_bytes(extent));
    POKE(region->mapped, region->mapped & ~frames);
    if (!mtp_os_unmap(extent_start(extent), extent_bytes(extent))) {
        POKE(region->mapped, region->mapped | frames);
        return;
    }
    size_t dirty_bytes = mtp_arena_remove_free(extent);
    if (dirty_bytes > 0)
        mtp_retain_note_release(dirty_bytes);
    region->claimed &= ~frames;
    region->advised &= ~frames;
    region->huge &= ~frames;
    region->split &= ~frames;
    region->page_table &= ~frames;
    POKE(region->arena->mapped_bytes, region->arena->mapped_bytes - extent_bytes(extent));
}

void mtp_growth_unmap_free_frames(void)
{
    for (struct arena *arena = mtp_arenas; arena < mtp_arenas + mtp_shard_count(); arena++) {
        arena_lock(arena);
        RING_EACH (struct region, region, &arena->open) {
            uint64_t frames = mtp_arena_frames_where(region->free, region->mapped, true);
            for (; frames != 0; frames ^= lowest_stretch(frames))
                unmap_frames(region, lowest_stretch(frames));
        }
        arena_unlock(arena);
    }
}
