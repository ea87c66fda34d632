#include "zone.h"

/* How many regions a search tries in each ring of `sets`. */
constexpr size_t REGIONS_TO_TRY = 4;

struct zone mtp_zones[MAX_SHARDS];

static struct region *region_with(struct unit_set *set, enum unit_kind kind)
{
    return (struct region *)(void *)((char *)(set - kind) - offsetof(struct region, sets));
}

static void set_longest(struct region *region, enum unit_kind kind, size_t longest)
{
    struct unit_set *set = &region->sets[kind];
    struct ring *rings = region->zone->sets[kind];
    if (set->longest > 0)
        ring_remove(&rings[highest_bit(set->longest)], &set->link);
    if (longest > 0)
        ring_prepend(&rings[highest_bit(longest)], &set->link);
    set->longest = longest;
}

/* Taking units leaves `longest` too high. A search that fails because of that corrects it. */
static struct extent find_in_region(struct region *region, enum unit_kind kind, size_t count,
                                    size_t alignment)
{
    const uint64_t *bits = region->sets[kind].bits;
    struct extent best = {};
    size_t best_length = SIZE_MAX, longest = 0;
    for (size_t first, end = 0;
         (first = bits_find(bits, end, REGION_UNITS, true)) < REGION_UNITS;) {
        if (count == 1 && first % alignment == 0)
            return (struct extent){region, first, first + 1};
        end = bits_find(bits, first, REGION_UNITS, false);
        size_t length = end - first, start = round_up(first, alignment);
        longest = max_size(longest, length);
        if (start + count <= end && length < best_length) {
            best = (struct extent){region, start, start + count};
            if ((best_length = length) == count)
                break;
        }
    }
    if (best_length == SIZE_MAX && longest < region->sets[kind].longest)
        set_longest(region, kind, longest);
    return best;
}

struct extent mtp_zone_find(struct zone *zone, enum unit_kind kind, size_t count, size_t alignment)
{
    struct extent extent = {};
    for (size_t order = highest_bit(count); order < LENGTH_ORDERS; order++) {
        struct ring *ring = &zone->sets[kind][order];
        struct unit_set *set;
        for (size_t tries = 0; tries < REGIONS_TO_TRY && (set = ring_first(ring));) {
            if (set->longest >= count)
                extent = find_in_region(region_with(set, kind), kind, count, alignment);
            if (extent.region)
                return extent;
            if (ring_first(ring) == set) {
                ring_rotate(ring);
                tries++;
            }
        }
    }
    return extent;
}

/* `units` may be a negative number. */
static void count_units(struct region *region, enum unit_kind kind, size_t units)
{
    struct zone *zone = region->zone;
    POKE(zone->units[kind], zone->units[kind] + units);
    if ((kind != DIRTY && kind != READY) || units == 0)
        return;
    if (region->kept_units == 0)
        ring_prepend(&zone->keeping, &region->link);
    if ((region->kept_units += units) == 0)
        ring_remove(&zone->keeping, &region->link);
    stock_add(&zone->stock, units * UNIT_BYTES);
}

static void mark_young(struct extent extent)
{
    struct region *region = extent.region;
    size_t lap = current_lap();
    if (region->young_lap != lap)
        memset(region->young, 0, sizeof region->young);
    region->young_lap = lap;
    bits_fill(region->young, extent.first, extent.end, true);
}

void mtp_zone_add(struct extent extent, enum unit_kind kind)
{
    struct unit_set *set = &extent.region->sets[kind];
    ASSERT(extent_find(extent, kind, true) == extent.end);
    bits_fill(set->bits, extent.first, extent.end, true);
    count_units(extent.region, kind, extent.end - extent.first);
    size_t joined = bits_find(set->bits, extent.end, REGION_UNITS, false) -
                    bits_stretch_start(set->bits, extent.first);
    if (joined > set->longest)
        set_longest(extent.region, kind, joined);
    if (kind == DIRTY || kind == READY)
        mark_young(extent);
}

size_t mtp_zone_bytes_in(struct extent extent, enum unit_kind kind)
{
    size_t units = 0;
    for (size_t at = extent.first; at < extent.end; at = next_word(at))
        units += count_bits(extent.region->sets[kind].bits[at / WORD_BITS] &
                            range_in_word(at, extent.end));
    return units * UNIT_BYTES;
}

size_t mtp_zone_remove(struct extent extent, enum unit_kind kind)
{
    size_t units = bits_fill(extent.region->sets[kind].bits, extent.first, extent.end, false);
    count_units(extent.region, kind, -units);
    return units * UNIT_BYTES;
}

size_t mtp_zone_withdraw(struct extent extent)
{
    if (mtp_zone_remove(extent, FREE) == extent_bytes(extent))
        return mtp_zone_remove(extent, DIRTY);
    return mtp_zone_remove(extent, DIRTY) + mtp_zone_remove(extent, READY);
}
