/* Units are in no set while the system call runs, so it needs no lock. The highest go first, since
 * the lowest are taken next. */
#include "release.h"

#include "contents.h"
#include "growth.h"
#include "huge.h"

constexpr uint32_t WHOLE_FRAME = UINT32_MAX;
static_assert(FRAME_UNITS == 32, "a frame is half a word of a bitmap");

/* A bit for each unit of a frame. */
struct frame_units {
    uint32_t unused; /* in no run */
    uint32_t old, young;
};

static uint32_t part_of(const uint64_t *bits, size_t frame)
{
    return (uint32_t)(bits[frame / 2] >> frame % 2 * FRAME_UNITS);
}

static struct frame_units units_in(const struct region *region, size_t frame, size_t hand)
{
    uint32_t ready = part_of(region->sets[READY].bits, frame);
    uint32_t kept = part_of(region->sets[DIRTY].bits, frame) | ready;
    uint32_t young = is_young(region->young_lap, hand) ? part_of(region->young, frame) : 0;
    return (struct frame_units){part_of(region->sets[FREE].bits, frame) | ready, kept & ~young,
                                kept & young};
}

typedef struct extent chooser(struct region *region, size_t hand, size_t bytes);

static struct extent choose_frames(struct region *region, size_t hand, size_t bytes)
{
    uint64_t frames = 0;
    for (size_t frame = REGION_FRAMES; frame-- > 0 && bytes > 0;) {
        struct frame_units units = units_in(region, frame, hand);
        if (units.unused == WHOLE_FRAME && units.young == 0) {
            frames |= (uint64_t)1 << frame;
            bytes = excess(bytes, count_bits(units.old) * UNIT_BYTES);
        } else if (frames != 0) {
            break;
        }
    }
    return frames != 0 ? extent_of_frames(region, frames) : (struct extent){};
}

/* A frame that is wholly unused is left for a later lap to unmap, and need not be split. */
static struct extent choose_units(struct region *region, size_t hand, size_t bytes)
{
    for (size_t frame = REGION_FRAMES; frame-- > 0;) {
        struct frame_units units = units_in(region, frame, hand);
        if (units.old == 0 || units.unused == WHOLE_FRAME)
            continue;
        size_t end = highest_bit(units.old) + 1, first = end - 1;
        while (first > 0 && units.old >> (first - 1) & 1 && (end - first) * UNIT_BYTES < bytes)
            first--;
        return (struct extent){region, frame * FRAME_UNITS + first, frame * FRAME_UNITS + end};
    }
    return (struct extent){};
}

/* It goes to the back, so that the hand passes each region only once. */
static void pass_region(struct zone *zone, struct region *region, size_t hand)
{
    region->passed_at = hand;
    if (is_linked(&region->link))
        ring_move(&zone->keeping, &zone->keeping, &region->link);
}

static struct extent choose_extent(struct zone *zone, chooser *choose, size_t hand, size_t bytes)
{
    for (struct region *region;
         (region = ring_first(&zone->keeping)) && region->passed_at != hand;) {
        struct extent extent = choose(region, hand, bytes);
        if (extent.region)
            return extent;
        pass_region(zone, region, hand);
    }
    return (struct extent){};
}

static size_t release_extent(struct zone *zone, chooser *choose, size_t hand, size_t bytes)
{
    if (PEEK(zone->stock.kept.bytes) == 0)
        return 0;
    zone_lock(zone);
    struct extent extent = choose_extent(zone, choose, hand, bytes);
    size_t kept = extent.region ? mtp_zone_withdraw(extent) : 0;
    zone_unlock(zone);
    if (!extent.region)
        return 0;

    if (choose == choose_frames && extent.region->vacant_kind == VACANT_FOR_SPARSE)
        mtp_huge_note_full(mtp_contents_full_bytes(extent_start(extent), extent_bytes(extent)));
    bool is_unmapped = choose == choose_frames && mtp_growth_unmap(extent);
    bool is_gone = is_unmapped || mtp_huge_make_hole(extent_start(extent), extent_bytes(extent));

    zone_lock(zone);
    if (!is_unmapped)
        mtp_zone_add(extent, FREE);
    if (!is_unmapped && kept == 0) /* or the same frames would be chosen for ever */
        pass_region(zone, extent.region, hand);
    if (is_gone) {
        mtp_retain_note_release(&zone->stock, kept);
    } else {
        mtp_zone_add(extent, DIRTY);
        retain_add_committed(extent_bytes(extent) - kept);
    }
    zone_unlock(zone);
    TRACE("release bytes=%zu committed=%zu", is_gone ? kept : 0, PEEK(mtp_totals.committed));
    return max_size(kept, 1);
}

size_t mtp_release_frames(size_t shard, size_t hand, size_t bytes)
{
    return release_extent(&mtp_zones[shard], choose_frames, hand, bytes);
}

size_t mtp_release_units(size_t shard, size_t hand, size_t bytes)
{
    return release_extent(&mtp_zones[shard], choose_units, hand, bytes);
}
