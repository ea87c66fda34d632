#include "mend.h"

#include "../base/cpu.h"
#include "mapping.h"

static void (*run_visitor)(struct run *run);

static void reset_zone(struct zone *zone)
{
    struct ring mappings = zone->mappings;
    *zone = (struct zone){.mappings = mappings};
    mtp_mapping_mend(zone);
}

/* A lost thread may have been adding the unit to a run, or taking the run apart. */
static bool is_in_a_run(struct extent unit)
{
    const struct run *run = unit.region->runs[unit.first];
    return run && run_of(run->start) == run &&
           (size_t)(extent_start(unit) - run->start) < run->bytes;
}

static void refile_region(struct region *region, char *start)
{
    struct zone *zone = region->zone;
    region->link = (struct link){};
    region->kept_units = 0;
    memset(region->sets, 0, sizeof region->sets);
    if (region->vacant_kind != VACANT_FOR_DENSE)
        region->vacant_kind = VACANT_FOR_SPARSE;
    region->start = start;
    region->older = zone->newest;
    zone->newest = region;
    region->huge = region->mapped;
    zone->mapped_bytes += count_bits(region->mapped) * FRAME_BYTES;

    for (size_t unit = 0; unit < REGION_UNITS; unit++) {
        struct extent extent = {region, unit, unit + 1};
        if (!(region->mapped & extent_frames(extent))) {
            mtp_zone_add(extent, region->vacant_kind);
        } else if (!is_in_a_run(extent)) {
            region->runs[unit] = nullptr;
            mtp_zone_add(extent, FREE);
            mtp_zone_add(extent, DIRTY);
            retain_add_committed(UNIT_BYTES);
        }
    }
}

static void mend_region(struct region *region, char *start)
{
    if (region->zone)
        refile_region(region, start);
    for (size_t unit = 0; unit < REGION_UNITS; unit++) {
        struct run *run = region->runs[unit];
        if ((void *)run == region->records[unit]) {
            retain_add_committed(run->bytes);
            run_visitor(run);
        }
    }
}

void mtp_pages_mend(void (*visit)(struct run *run))
{
    mtp_totals.committed = 0;
    for (size_t shard = 0; shard < mtp_shard_count(); shard++)
        reset_zone(&mtp_zones[shard]);
    run_visitor = visit;
    mtp_pagemap_each_region(mend_region);
}
