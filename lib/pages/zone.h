/* A zone: one shard's part of the page heap. It owns whole regions, and a run goes back to the
 * zone that it came from, so it is usually reused on the CPU that still has it in cache.
 *
 * For each kind of unit, regions are filed by the longest stretch that they may have. So a search
 * reads the bitmaps of a few regions, however large the heap is.
 *
 * Only the files of this folder change a zone. */
#ifndef MTP_ZONE_H
#define MTP_ZONE_H

#include "../base/lock.h"
#include "pagemap.h"
#include "retain.h"

constexpr size_t LENGTH_ORDERS = 11;
static_assert(REGION_UNITS >> (LENGTH_ORDERS - 1) == 1, "an order for each length");

/* Guarded by its lock. Others peek at the counts. */
struct zone {
    alignas(2 * CACHE_LINE) struct lock lock;
    struct stock stock;       /* its DIRTY and READY units, and its mappings */
    size_t units[UNIT_KINDS]; /* how many there are of each kind */
    size_t mapped_bytes;
    bool is_growing;       /* atomic: it has asked the background thread to page in ahead */
    bool is_paging_in;     /* atomic: a request is doing that itself */
    atomic64 grew_at;      /* atomic: when it last needed new dense pages */
    struct region *newest; /* of all its regions */
    struct ring mappings;  /* that have been freed and are kept, the oldest first */
    struct ring keeping;   /* regions that have some of the stock */
    struct ring sets[UNIT_KINDS][LENGTH_ORDERS]; /* by the highest bit of `longest` */
};

EXTERN struct zone mtp_zones[];

/* Returns whether it had to wait. */
static inline bool zone_lock(struct zone *zone)
{
    return mtp_lock(&zone->lock, RANK_ZONE);
}

static inline void zone_unlock(struct zone *zone)
{
    mtp_unlock(&zone->lock, RANK_ZONE);
}

static inline size_t zone_bytes(const struct zone *zone, enum unit_kind kind)
{
    return PEEK(zone->units[kind]) * UNIT_BYTES;
}

/* The units of a region from `first` up to, but not including, `end`. */
struct extent {
    struct region *region;
    size_t first, end;
};

/* The units that a range touches. */
static inline struct extent extent_of(const char *start, size_t bytes)
{
    struct region *region = region_of(start);
    if (!region) /* whatever is mapped has one */
        __builtin_unreachable();
    return (struct extent){region, unit_of(start), unit_of(start) + units_touched(start, bytes)};
}

/* Of a stretch of neighbouring frames. */
static inline struct extent extent_of_frames(struct region *region, uint64_t frames)
{
    return (struct extent){region, lowest_bit(frames) * FRAME_UNITS,
                           (highest_bit(frames) + 1) * FRAME_UNITS};
}

static inline char *extent_start(struct extent extent)
{
    return extent.region->start + extent.first * UNIT_BYTES;
}

static inline size_t extent_bytes(struct extent extent)
{
    return (extent.end - extent.first) * UNIT_BYTES;
}

/* The frames that it touches. */
static inline uint64_t extent_frames(struct extent extent)
{
    return bit_range(extent.first / FRAME_UNITS, (extent.end - 1) / FRAME_UNITS + 1);
}

/* ---- Under the zone's lock ---- */

/* The first unit that is, or is not, of this kind; or the end. */
static inline size_t extent_find(struct extent extent, enum unit_kind kind, bool is_of_kind)
{
    return bits_find(extent.region->sets[kind].bits, extent.first, extent.end, is_of_kind);
}

/* A stretch of `count` units of one kind, at a multiple of `alignment`; or an extent with no
 * region. A single unit is the lowest of its region, and a longer stretch the best fit there. */
struct extent mtp_zone_find(struct zone *zone, enum unit_kind kind, size_t count, size_t alignment);
/* None of the units may be of that kind yet. */
void mtp_zone_add(struct extent extent, enum unit_kind kind);
/* Both return how many bytes were of that kind. */
size_t mtp_zone_bytes_in(struct extent extent, enum unit_kind kind);
size_t mtp_zone_remove(struct extent extent, enum unit_kind kind);
/* Removes mapped units from every set, and returns how many of their bytes were in the stock. */
size_t mtp_zone_withdraw(struct extent extent);

#endif
