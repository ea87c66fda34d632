#include "arena.h"

#include "../base/settings.h"

struct arena mtp_arenas[MAX_SHARDS];

uint64_t mtp_arena_frames_where(const uint64_t *bitmap, uint64_t frames, bool value)
{
    uint64_t found = 0;
    for (; frames != 0; frames &= frames - 1) {
        size_t first = lowest_bit(frames) * FRAME_UNITS;
        if (bits_find(bitmap, first, first + FRAME_UNITS, !value) == first + FRAME_UNITS)
            found |= frames & -frames;
    }
    return found;
}

size_t mtp_arena_set_dirty(struct extent extent, bool dirty)
{
    struct region *region = extent.region;
    struct arena *arena = region->arena;
    size_t changed = bits_fill(region->dirty, extent.first, extent.end, dirty);
    size_t growth = dirty ? changed : -changed;
    region->dirty_count += growth;
    gauge_add(&arena->dirty, &mtp_totals.free_runs, growth * UNIT_BYTES);
    arena->least_dirty = min_size(arena->least_dirty, arena->dirty.bytes);
    return changed * UNIT_BYTES;
}

static void open_region(struct region *region)
{
    struct ring *open = &region->arena->open;
    struct region *higher = ring_first(open);
    while (higher && higher->start < region->start)
        higher = ring_after(open, higher);
    ring_insert(open, higher ? &higher->link : NULL, &region->link);
}

void mtp_arena_add_free(struct extent extent, bool dirty)
{
    struct region *region = extent.region;
    ASSERT(bits_find(region->free, extent.first, extent.end, true) == extent.end);
    if (region->free_count == 0)
        open_region(region);
    region->free_count += bits_fill(region->free, extent.first, extent.end, true);
    if (dirty)
        mtp_arena_set_dirty(extent, true);
}

size_t mtp_arena_remove_free(struct extent extent)
{
    struct region *region = extent.region;
    ASSERT(bits_find(region->free, extent.first, extent.end, false) == extent.end);
    region->free_count -= bits_fill(region->free, extent.first, extent.end, false);
    if (region->free_count == 0)
        ring_remove(&region->arena->open, &region->link);
    return mtp_arena_set_dirty(extent, false);
}
