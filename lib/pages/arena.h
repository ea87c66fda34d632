/* An arena: one shard's part of the page heap. It owns whole regions, and a run goes back to the
 * arena that it came from, so it is usually reused on the CPU that still has it in cache.
 *
 * Only the files of this folder change an arena. */
#ifndef MTP_ARENA_H
#define MTP_ARENA_H

#include "../base/lock.h"
#include "pagemap.h"
#include "retain.h"

/* Guarded by its lock. Others peek at `dirty` to see whether the lock is worth taking. */
struct arena {
    _Alignas(2 * CACHE_LINE) struct lock lock;
    struct ring open;      /* regions with a free unit, the lowest first */
    struct region *newest; /* of all its regions */
    struct gauge dirty;    /* bytes of dirty units */
    size_t least_dirty;    /* since the background thread last looked */
    size_t mapped_bytes;

    /* See huge.c. */
    const char *probe;
    size_t trusted_bytes;
};

EXTERN struct arena mtp_arenas[];

/* Returns whether it had to wait. */
static inline bool arena_lock(struct arena *arena)
{
    return mtp_lock(&arena->lock, RANK_ARENA);
}

static inline void arena_unlock(struct arena *arena)
{
    mtp_unlock(&arena->lock, RANK_ARENA);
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
    size_t units = round_up((uintptr_t)start % UNIT_BYTES + bytes, UNIT_BYTES) / UNIT_BYTES;
    return (struct extent){region, unit_of(start), unit_of(start) + units};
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

/* ---- Under the lock of the region's arena ---- */

/* The frames, of those given, whose units all have this value in the bitmap. */
uint64_t mtp_arena_frames_where(const uint64_t *bitmap, uint64_t frames, bool value);
/* Returns how many bytes changed. */
size_t mtp_arena_set_dirty(struct extent extent, bool dirty);
void mtp_arena_add_free(struct extent extent, bool dirty);
/* Returns how many of its bytes were dirty. */
size_t mtp_arena_remove_free(struct extent extent);

#endif
