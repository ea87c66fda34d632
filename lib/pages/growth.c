#include "growth.h"

#include "../base/os.h"

/* A chunk whose place the system chooses is this share of its zone, up to this length. */
constexpr size_t UNPLACED_SHARE = 4;
constexpr size_t LONGEST_UNPLACED = 16 * MIB;

/* Where a chunk asks to be: in vacant units, or else at the start of a new region. */
struct site {
    struct extent extent; /* with no region, for a new one */
    uintptr_t address;
    size_t bytes;
};

static struct site site_at(struct extent extent)
{
    mtp_zone_remove(extent, extent.region->vacant_kind);
    return (struct site){extent, (uintptr_t)extent_start(extent), extent_bytes(extent)};
}

static struct site book_site(struct zone *zone, enum unit_kind vacant_kind, size_t bytes)
{
    zone_lock(zone);
    struct extent extent = mtp_zone_find(zone, vacant_kind, bytes / UNIT_BYTES, FRAME_UNITS);
    struct site site =
        extent.region ? site_at(extent) : (struct site){extent, mtp_pagemap_book_region(), bytes};
    zone_unlock(zone);
    return site;
}

static void vacate(struct extent extent)
{
    struct region *region = extent.region;
    mtp_zone_remove(extent, region->vacant_kind);
    mtp_zone_add(extent, region->vacant_kind);
}

static void abandon_site(struct site site)
{
    if (!site.extent.region) {
        mtp_pagemap_cancel_region(site.address);
        return;
    }
    zone_lock(site.extent.region->zone);
    vacate(site.extent);
    zone_unlock(site.extent.region->zone);
}

/* A region belongs to the first zone that maps in it. Returns that zone, locked. */
static struct zone *lock_owner(const char *start, struct zone *home, enum unit_kind vacant_kind)
{
    struct region *region = region_of(start);
    struct zone *owner = nullptr;
    if (__atomic_compare_exchange_n(&region->first_zone, &owner, home, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED))
        owner = home;
    zone_lock(owner);
    if (!region->zone)
        region->zone = owner;
    if (!region->start) {
        region->start = (char *)((uintptr_t)start & -REGION_BYTES);
        region->vacant_kind = vacant_kind;
        region->older = owner->newest;
        owner->newest = region;
    }
    return owner;
}

static void add_frames(struct zone *zone, struct extent extent, enum unit_kind kind)
{
    struct region *region = extent.region;
    mtp_zone_remove(extent, region->vacant_kind);
    ATOMIC_OR(region->mapped, extent_frames(extent));
    if (kind == DIRTY)
        mtp_zone_add(extent, FREE);
    mtp_zone_add(extent, kind);
    if (kind != FREE)
        ATOMIC_OR(region->huge, extent_frames(extent));
    POKE(zone->mapped_bytes, zone->mapped_bytes + extent_bytes(extent));
}

static struct zone *map_chunk(struct zone *home, struct site site, enum unit_kind kind,
                              pager *page_in)
{
    /* If it lands elsewhere, this alignment keeps it within one region. */
    char *start = mtp_os_map(site.bytes, (size_t)1 << log2_up(site.bytes), site.address);
    if (!start || !mtp_pagemap_cover(start, site.bytes, nullptr) ||
        (kind != FREE && !mtp_retain_commit(site.bytes))) {
        mtp_os_unmap(start, start ? site.bytes : 0);
        abandon_site(site);
        return nullptr;
    }
    if (page_in)
        page_in(start);
    else /* the system's default may be either */
        mtp_os_advise_huge(start, site.bytes, kind == DIRTY);
    struct extent extent = extent_of(start, site.bytes);
    struct region *region = extent.region;

    struct zone *zone =
        lock_owner(start, home, kind == READY ? VACANT_FOR_DENSE : VACANT_FOR_SPARSE);
    if (!site.extent.region && (uintptr_t)start == site.address && PEEK(region->mapped) == 0)
        vacate((struct extent){region, 0, REGION_UNITS});
    add_frames(zone, extent, kind);
    if (kind != FREE)
        mtp_retain_note_new_pages(&zone->stock, site.bytes);
    zone_unlock(zone);
    TRACE("chunk bytes=%zu mapped=%zu", site.bytes, PEEK(zone->mapped_bytes));
    return zone;
}

/* Chunks that the system places seldom join, so the end of each goes unused. Those grow with the
 * zone, for as long as the system grants them, and get small pages. */
struct zone *mtp_growth_map(struct zone *home, size_t bytes, enum unit_kind kind)
{
    struct site site = book_site(home, VACANT_FOR_SPARSE, round_up(bytes, FRAME_BYTES));
    size_t share = min_size(PEEK(home->mapped_bytes) / UNPLACED_SHARE, LONGEST_UNPLACED);
    struct zone *zone = nullptr;
    kind = site.address == 0 ? FREE : kind;
    if (site.address == 0 && share >= 2 * site.bytes)
        zone =
            map_chunk(home, (struct site){.bytes = (size_t)1 << highest_bit(share)}, kind, nullptr);
    return zone ? zone : map_chunk(home, site, kind, nullptr);
}

struct zone *mtp_growth_map_ready(struct zone *home, pager *page_in)
{
    return map_chunk(home, book_site(home, VACANT_FOR_DENSE, FRAME_BYTES), READY, page_in);
}

struct zone *mtp_growth_adopt(struct zone *home, const char *start, size_t bytes)
{
    struct zone *zone = lock_owner(start, home, VACANT_FOR_SPARSE);
    add_frames(zone, extent_of(start, bytes), DIRTY);
    zone_unlock(zone);
    return zone;
}

void mtp_growth_map_end_of(struct extent extent)
{
    struct zone *zone = extent.region->zone;
    struct site site = {};
    zone_lock(zone);
    extent.first = extent_find(extent, FREE, false);
    extent.end = round_up(extent.end, FRAME_UNITS);
    if (extent.first < extent.end &&
        extent_find(extent, extent.region->vacant_kind, false) == extent.end)
        site = site_at(extent);
    zone_unlock(zone);
    if (site.bytes > 0)
        map_chunk(zone, site, FREE, nullptr);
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

    zone_lock(region->zone);
    if (!(PEEK(region->mapped) & frames))
        vacate(extent);
    POKE(region->zone->mapped_bytes, region->zone->mapped_bytes - extent_bytes(extent));
    zone_unlock(region->zone);
    return true;
}
