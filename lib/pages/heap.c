/* Free units are bits, so free runs join by themselves. Dirty units are taken first, and a long run
 * takes the best fit among them. Otherwise the lowest that fit are taken, so that huge pages stay
 * full and a run often has room above it to grow into. */
#include "heap.h"

#include "../base/cpu.h"
#include "../base/gate.h"
#include "../base/os.h"
#include "growth.h"
#include "huge.h"
#include "mapping.h"

#define REGIONS_TO_COMPARE 8

/* An extent with no region if there is none. */
static struct extent find_free(const struct arena *arena, const struct run_request *request,
                               bool dirty_only)
{
    size_t count = request->bytes / UNIT_BYTES;
    size_t alignment = max_size(request->alignment / UNIT_BYTES, 1);
    RING_EACH (struct region, region, &arena->open) {
        if ((dirty_only ? region->dirty_count : region->free_count) < count)
            continue;
        size_t first = bits_find_stretch(dirty_only ? region->dirty : region->free, REGION_UNITS,
                                         count, alignment);
        if (first < REGION_UNITS)
            return (struct extent){region, first, first + count};
    }
    return (struct extent){0};
}

/* The shortest stretch of dirty units that fits, in the first few regions that have one. Long runs
 * of many lengths leave fewer useless gaps this way. */
static struct extent find_best(const struct arena *arena, size_t count)
{
    struct extent best = {0};
    size_t best_length = SIZE_MAX, regions = 0;
    RING_EACH (struct region, region, &arena->open) {
        size_t end = region->dirty_count < count ? REGION_UNITS : 0;
        for (size_t first;
             (first = bits_find(region->dirty, end, REGION_UNITS, true)) < REGION_UNITS;) {
            end = bits_find(region->dirty, first, REGION_UNITS, false);
            if (end - first >= count && end - first < best_length) {
                best = (struct extent){region, first, first + count};
                best_length = end - first;
            }
        }
        if (best_length == count || (best.region && ++regions == REGIONS_TO_COMPARE))
            break;
    }
    return best;
}

/* From its first dirty unit to its last. The rest is known to be zero. */
static struct extent dirty_part(struct extent extent)
{
    extent.first = bits_find(extent.region->dirty, extent.first, extent.end, true);
    while (extent.end > extent.first && !bits_test(extent.region->dirty, extent.end - 1))
        extent.end--;
    return extent;
}

/* Takes free units, and unlocks their arena before it pages them in. */
static void occupy_and_unlock(struct extent extent, const struct run_request *request)
{
    mtp_huge_mend(extent);
    struct extent to_clear = request->zeroed ? dirty_part(extent) : (struct extent){0};
    bool has_clean = bits_find(extent.region->dirty, extent.first, extent.end, false) < extent.end;
    struct extent paged = has_clean ? mtp_huge_choose_pages(extent, request) : extent;

    /* The rest of a huge page comes in with it. */
    size_t committed = extent_bytes(extent) - mtp_arena_remove_free(extent);
    if (has_clean) {
        committed +=
            mtp_arena_set_dirty((struct extent){paged.region, paged.first, extent.first}, true);
        committed +=
            mtp_arena_set_dirty((struct extent){paged.region, extent.end, paged.end}, true);
        mtp_retain_note_commit(committed);
    }
    arena_unlock(extent.region->arena);

    if (to_clear.first < to_clear.end)
        memset(extent_start(to_clear), 0, extent_bytes(to_clear));
    if (has_clean && request->touch == TOUCH_ALL) {
        *(volatile char *)extent_start(extent) = 0; /* a plain fault holds up nobody's mmap */
        mtp_os_populate(extent_start(paged), extent_bytes(paged));
    }
}

static struct run *take_from(struct arena *arena, const struct run_request *request,
                             bool dirty_only)
{
    if (arena_lock(arena))
        mtp_shard_follow_cpu();
    bool is_long = request->bytes > UNIT_BYTES && request->alignment <= UNIT_BYTES;
    struct extent extent = dirty_only && is_long ? find_best(arena, request->bytes / UNIT_BYTES)
                                                 : find_free(arena, request, dirty_only);
    if (!extent.region) {
        arena_unlock(arena);
        return NULL;
    }
    occupy_and_unlock(extent, request);
    mtp_pagemap_label(extent_start(extent), request->bytes, 0);
    return mtp_pagemap_add_run(extent_start(extent), request->bytes);
}

/* Memory that is paged in already comes first. But another arena is left a frame's worth of it,
 * since its own CPU is about to use that. */
static struct run *reuse(struct arena *home, const struct run_request *request)
{
    struct run *run =
        PEEK(home->dirty.bytes) >= request->bytes ? take_from(home, request, true) : NULL;
    for (struct arena *other = mtp_arenas; !run && other < mtp_arenas + mtp_shard_count(); other++)
        if (other != home && PEEK(other->dirty.bytes) >= request->bytes + FRAME_BYTES)
            run = take_from(other, request, true);
    return run;
}

struct run *mtp_pages_take(const struct run_request *request)
{
    ASSERT(request->bytes > 0 && request->bytes % UNIT_BYTES == 0);
    if (request->bytes > LONGEST_IN_ARENA || request->alignment > FRAME_BYTES || !gate_is_entered())
        return mtp_mapping_take(request->bytes, request->alignment);

    struct arena *home = &mtp_arenas[mtp_my_shard];
    struct run *run = reuse(home, request);
    for (struct arena *arena = home; !run && arena;)
        if (!(run = take_from(arena, request, false)))
            arena = mtp_growth_map(home, request->bytes);
    for (size_t i = 0; !run && i < mtp_shard_count(); i++)
        run = take_from(&mtp_arenas[i], request, false);
    return run;
}

static void give_units(char *start, size_t bytes)
{
    struct extent extent = extent_of(start, bytes);
    mtp_pagemap_assign(start, bytes, NULL);
    arena_lock(extent.region->arena);
    mtp_arena_add_free(extent, true);
    arena_unlock(extent.region->arena);
}

void mtp_pages_give(struct run *run)
{
    if (run->is_mapping)
        mtp_mapping_give(run);
    else
        give_units(run->start, run->bytes);
}

static bool extend(struct run *run, size_t more)
{
    struct extent extent = extent_of(run->start, run->bytes + more);
    extent.first = extent.end - more / UNIT_BYTES;
    if (extent.end > REGION_UNITS || run->bytes + more > LONGEST_IN_ARENA)
        return false;
    arena_lock(extent.region->arena);
    if (bits_find(extent.region->free, extent.first, extent.end, false) < extent.end) {
        arena_unlock(extent.region->arena);
        return false;
    }
    occupy_and_unlock(extent,
                      &(struct run_request){.touch = TOUCH_UNKNOWN, .first_block_bytes = more});
    mtp_pagemap_label(extent_start(extent), more, 0);
    mtp_pagemap_assign(extent_start(extent), more, run);
    return true;
}

struct run *mtp_pages_resize(struct run *run, size_t bytes)
{
    if (run->is_mapping)
        return mtp_mapping_resize(run, bytes);
    if (bytes < run->bytes)
        give_units(run->start + bytes, run->bytes - bytes);
    else if (bytes > run->bytes && !extend(run, bytes - run->bytes))
        return NULL;
    run->bytes = bytes;
    return run;
}

size_t mtp_pages_free_run_bytes(void)
{
    size_t bytes = 0;
    for (size_t i = 0; i < mtp_shard_count(); i++)
        bytes += PEEK(mtp_arenas[i].dirty.bytes);
    return bytes;
}
