#include "growth.h"

#include "../base/os.h"

#define UNPLACED_SHARE 4
#define LONGEST_UNPLACED (16 * MIB)

/* Where a chunk asks to be: in vacant units, or else at the start of a new region. */
struct site {
    struct extent extent; /* with no region, for a new one */
    uintptr_t address;
    size_t bytes;
};

static struct site site_at(struct extent extent)
{
    mtp_arena_remove(extent, extent.region->vacant_kind);
    return (struct site){extent, (uintptr_t)extent_start(extent), extent_bytes(extent)};
}

static struct site claim_site(struct arena *arena, enum unit_kind vacant_kind, size_t bytes)
{
    arena_lock(arena);
    struct extent extent = mtp_arena_find(arena, vacant_kind, bytes / UNIT_BYTES, FRAME_UNITS);
    struct site site =
        extent.region ? site_at(extent) : (struct site){extent, mtp_pagemap_book_region(), bytes};
    arena_unlock(arena);
    return site;
}

static void vacate(struct extent extent)
{
    struct region *region = extent.region;
    mtp_arena_remove(extent, region->vacant_kind);
    mtp_arena_add(extent, region->vacant_kind);
}

static void abandon_site(struct site site)
{
    if (!site.extent.region) {
        mtp_pagemap_cancel_region(site.address);
        return;
    }
    arena_lock(site.extent.region->arena);
    vacate(site.extent);
    arena_unlock(site.extent.region->arena);
}

/* A region belongs to the first arena that maps in it. Returns that arena, locked. */
static struct arena *lock_owner(const char *start, struct arena *home, enum unit_kind vacant_kind)
{
    struct region *region = region_of(start);
    struct arena *owner = NULL;
    if (__atomic_compare_exchange_n(&region->claimed_by, &owner, home, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED))
        owner = home;
    arena_lock(owner);
    if (!region->arena)
        region->arena = owner;
    if (!region->start) {
        region->start = (char *)((uintptr_t)start & -REGION_BYTES);
        region->vacant_kind = vacant_kind;
        region->older = owner->newest;
        owner->newest = region;
    }
    return owner;
}

static struct arena *map_chunk(struct arena *home, struct site site, enum unit_kind kind,
                               pager *page_in)
{
    /* If it lands elsewhere, this alignment keeps it within one region. */
    char *start = mtp_os_map(site.bytes, (size_t)1 << log2_up(site.bytes), site.address);
    if (!start || !mtp_pagemap_cover(start, site.bytes, NULL) ||
        (kind != FREE && !mtp_retain_commit(site.bytes))) {
        mtp_os_unmap(start, start ? site.bytes : 0);
        abandon_site(site);
        return NULL;
    }
    if (page_in)
        page_in(start);
    else /* the system's default may be either */
        mtp_os_advise_huge(start, site.bytes, kind == DIRTY);
    struct extent extent = extent_of(start, site.bytes);
    struct region *region = extent.region;

    struct arena *arena =
        lock_owner(start, home, kind == READY ? VACANT_FOR_DENSE : VACANT_FOR_SPARSE);
    if (!site.extent.region && (uintptr_t)start == site.address && PEEK(region->mapped) == 0)
        vacate((struct extent){region, 0, REGION_UNITS});
    mtp_arena_remove(extent, region->vacant_kind);
    ATOMIC_OR(region->mapped, extent_frames(extent));
    if (kind == DIRTY)
        mtp_arena_add(extent, FREE);
    mtp_arena_add(extent, kind);
    if (kind != FREE) {
        ATOMIC_OR(region->huge, extent_frames(extent));
        mtp_retain_note_new_pages(&arena->stock, site.bytes);
    }
    POKE(arena->mapped_bytes, arena->mapped_bytes + site.bytes);
    arena_unlock(arena);
    TRACE("chunk bytes=%zu mapped=%zu", site.bytes, PEEK(arena->mapped_bytes));
    return arena;
}

/* Chunks that the system places seldom join, so the end of each goes unused. Those grow with the
 * arena, for as long as the system grants them. */
struct arena *mtp_growth_map(struct arena *home, size_t bytes, enum unit_kind kind)
{
    struct site site = claim_site(home, VACANT_FOR_SPARSE, round_up(bytes, FRAME_BYTES));
    size_t share = min_size(PEEK(home->mapped_bytes) / UNPLACED_SHARE, LONGEST_UNPLACED);
    struct arena *arena = NULL;
    if (site.address == 0 && kind == FREE && share >= 2 * site.bytes)
        arena =
            map_chunk(home, (struct site){.bytes = (size_t)1 << highest_bit(share)}, kind, NULL);
    return arena ? arena : map_chunk(home, site, kind, NULL);
}

struct arena *mtp_growth_map_ready(struct arena *home, pager *page_in)
{
    return map_chunk(home, claim_site(home, VACANT_FOR_DENSE, FRAME_BYTES), READY, page_in);
}

void mtp_growth_map_end_of(struct extent extent)
{
    struct arena *arena = extent.region->arena;
    struct site site = {0};
    arena_lock(arena);
    extent.first = extent_find(extent, FREE, false);
    extent.end = round_up(extent.end, FRAME_UNITS);
    if (extent.first < extent.end &&
        extent_find(extent, extent.region->vacant_kind, false) == extent.end)
        site = site_at(extent);
    arena_unlock(arena);
    if (site.bytes > 0)
        map_chunk(arena, site, FREE, NULL);
}

bool mtp_growth_unmap(struct extent extent)
{
    struct region *region = extent.region;
    uint64_t frames = extent_frames(extent);
    /* These come first, since someone else may get the addresses at once. */
    if (mtp_os_page_bytes() <= FRAME_UNITS * RUN_RECORD_BYTES)
        mtp_os_release(region->records[extent.first],
                       (extent.end - extent.first) * RUN_RECORD_BYTES);
    mtp_pagemap_note_unmapping(extent_start(extent), extent_bytes(extent));
    uint64_t huge = __atomic_fetch_and(&region->huge, ~frames, __ATOMIC_RELAXED) & frames;
    ATOMIC_AND(region->holed, ~frames);
    ATOMIC_AND(region->mapped, ~frames);
    if (!mtp_os_unmap(extent_start(extent), extent_bytes(extent))) {
        ATOMIC_OR(region->mapped, frames);
        ATOMIC_OR(region->huge, huge);
        return false;
    }

    arena_lock(region->arena);
    if (!(PEEK(region->mapped) & frames))
        vacate(extent);
    POKE(region->arena->mapped_bytes, region->arena->mapped_bytes - extent_bytes(extent));
    arena_unlock(region->arena);
    return true;
}
