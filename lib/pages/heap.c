#include "heap.h"

#include "../base/cpu.h"
#include "../base/dropin.h"
#include "../base/os.h"
#include "contents.h"
#include "growth.h"
#include "huge.h"
#include "mapping.h"

/* From its first dirty unit to its last. The rest is known to be zero. */
static struct extent dirty_part(struct extent extent)
{
    extent.first = extent_find(extent, DIRTY, true);
    while (extent.end > extent.first && !bits_test(extent.region->sets[DIRTY].bits, extent.end - 1))
        extent.end--;
    return extent;
}

/* Takes the units, unless the resident limit forbids it. Either way it unlocks their zone, before
 * it clears them or pages them in. */
static bool occupy_and_unlock(struct extent extent, enum unit_kind kind,
                              const struct run_request *request)
{
    struct zone *zone = extent.region->zone;
    size_t new_bytes = kind == FREE ? extent_bytes(extent) - mtp_zone_bytes_in(extent, DIRTY) : 0;
    if (new_bytes > 0 && !mtp_retain_commit(new_bytes)) {
        zone_unlock(zone);
        return false;
    }
    struct extent to_clear = request->zeroed ? dirty_part(extent) : (struct extent){};
    mtp_zone_withdraw(extent);
    if (new_bytes > 0)
        mtp_retain_note_new_pages(&zone->stock, new_bytes);
    zone_unlock(zone);

    if (to_clear.first < to_clear.end)
        mtp_contents_clear(extent_start(to_clear), extent_bytes(to_clear));
    if (new_bytes > 0 && request->is_dense)
        mtp_os_populate(extent_start(extent), extent_bytes(extent));
    mtp_pagemap_label(extent_start(extent), extent_bytes(extent), 0);
    return true;
}

static struct run *take_from(struct zone *zone, enum unit_kind kind, struct run_request *request)
{
    if (zone_bytes(zone, kind) < request->bytes)
        return nullptr;
    request->has_waited |= zone_lock(zone);
    struct extent extent = mtp_zone_find(zone, kind, request->bytes / UNIT_BYTES,
                                         max_size(request->alignment / UNIT_BYTES, 1));
    if (!extent.region) {
        zone_unlock(zone);
        return nullptr;
    }
    return occupy_and_unlock(extent, kind, request)
               ? mtp_pagemap_add_run(extent_start(extent), request->bytes)
               : nullptr;
}

static bool needs_mapping(const struct run_request *request)
{
    ASSERT(request->bytes > 0 && request->bytes % UNIT_BYTES == 0);
    return request->bytes > LONGEST_IN_ZONE || request->alignment > FRAME_BYTES;
}

static struct run *reuse_from(struct zone *zone, struct run_request *request)
{
    return needs_mapping(request) ? mtp_mapping_reuse(zone, request)
                                  : take_from(zone, DIRTY, request);
}

/* A program that has turned trimming off frees a large block as a reserve for all its others,
 * whichever thread makes them. */
COLD static struct run *take_from_reserve(struct run_request *request)
{
    struct run *run = nullptr;
    for (size_t i = 0; !run && i < mtp_shard_count(); i++)
        run = reuse_from(&mtp_zones[i], request);
    for (size_t i = 0; !needs_mapping(request) && i < mtp_shard_count(); i++)
        for (struct zone *zone; !run && (zone = mtp_mapping_give_up_frame(&mtp_zones[i]));)
            run = take_from(zone, DIRTY, request);
    return run;
}

struct run *mtp_pages_reuse(struct run_request *request)
{
    struct run *run = reuse_from(&mtp_zones[request->shard], request);
    return !run && setting(MTPOOL_OPT_RETAIN) == RETAIN_EVERYTHING ? take_from_reserve(request)
                                                                   : run;
}

static struct run *take_on_huge_page(struct zone *home, struct run_request *request)
{
    struct run *run = take_from(home, READY, request);
    struct zone *zone = run ? nullptr : mtp_huge_grow(home);
    if (zone)
        run = take_from(zone, READY, request);
    mtp_huge_note_use(home);
    return run;
}

static struct zone *grow(struct zone *home, const struct run_request *request)
{
    size_t bytes = round_up(request->bytes, FRAME_BYTES);
    bool is_huge = !request->zeroed && mtp_retain_has_room(bytes) && mtp_huge_replaces_full(bytes);
    return mtp_growth_map(home, bytes, is_huge ? DIRTY : FREE);
}

struct run *mtp_pages_take_new(struct run_request *request)
{
    if (needs_mapping(request))
        return mtp_mapping_take(request);

    struct zone *home = &mtp_zones[request->shard];
    struct run *run = request->is_dense ? take_on_huge_page(home, request) : nullptr;
    for (struct zone *zone = home; !run && zone && mtp_retain_has_room(request->bytes);)
        if (!(run = take_from(zone, FREE, request)))
            zone = grow(home, request);
    /* The system has no more, so any unit of any zone will do. */
    for (size_t i = 0; !run && i < mtp_shard_count(); i++)
        if (!(run = take_from(&mtp_zones[i], FREE, request)))
            run = take_from(&mtp_zones[i], READY, request);
    return run;
}

/* The units are all of the run, or its end. */
static void give_units(char *start, size_t bytes, const struct run *run, enum age age)
{
    struct extent extent = extent_of(start, bytes);
    if (run->bytes >= FRAME_BYTES)
        mtp_huge_withdraw_advice(extent);
    mtp_pagemap_assign(start, bytes, nullptr);
    zone_lock(extent.region->zone);
    mtp_zone_add(extent, FREE);
    mtp_zone_add(extent, DIRTY);
    if (age == OLD)
        bits_fill(extent.region->young, extent.first, extent.end, false);
    zone_unlock(extent.region->zone);
}

void mtp_pages_give(struct run *run, size_t shard, enum age age)
{
    if (run->is_mapping)
        mtp_mapping_give(&mtp_zones[shard], run);
    else
        give_units(run->start, run->bytes, run, age);
}

static bool take_if_free(struct extent extent)
{
    zone_lock(extent.region->zone);
    if (extent_find(extent, FREE, false) < extent.end) {
        zone_unlock(extent.region->zone);
        return false;
    }
    return occupy_and_unlock(extent, FREE, &(struct run_request){});
}

static bool extend(struct run *run, size_t more)
{
    struct extent extent = extent_of(run->start, run->bytes + more);
    extent.first = extent.end - more / UNIT_BYTES;
    if (extent.end > REGION_UNITS || run->bytes + more > LONGEST_IN_ZONE)
        return false;
    if (!(PEEK(extent.region->mapped) >> (extent.end - 1) / FRAME_UNITS & 1))
        mtp_growth_map_end_of(extent);
    if (!take_if_free(extent))
        return false;
    mtp_pagemap_assign(extent_start(extent), more, run);
    return true;
}

struct run *mtp_pages_resize(struct run *run, size_t bytes)
{
    if (run->is_mapping)
        return mtp_mapping_resize(run, bytes);
    if (bytes < run->bytes)
        give_units(run->start + bytes, run->bytes - bytes, run, YOUNG);
    else if (bytes > run->bytes && !extend(run, bytes - run->bytes))
        return nullptr;
    run->bytes = bytes;
    return run;
}

size_t mtp_pages_publish(size_t shard)
{
    struct zone *zone = &mtp_zones[shard];
    zone_lock(zone);
    mtp_retain_publish(&zone->stock.kept, &mtp_totals.kept);
    size_t bytes = zone->stock.kept.bytes;
    zone_unlock(zone);
    return bytes;
}
