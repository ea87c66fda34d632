/* The system may move a mapping to any page, and the page map knows only units. So a mapping has a
 * margin at each end, which is never touched, and no unit of its run is shared with a neighbour.
 *
 * The system may give addresses to another thread the moment that they are unmapped, so they leave
 * the page map first. */
#include "mapping.h"

#include "../base/os.h"
#include "contents.h"
#include "growth.h"
#include "huge.h"

constexpr size_t MARGIN_BYTES = UNIT_BYTES;
constexpr size_t MAPPINGS_TO_TRY = 8;

/* The record of one that has been freed. Guarded by the lock of the zone that keeps it. */
struct kept_mapping {
    struct run run;
    struct link link;
    size_t lap;
};

static struct kept_mapping *kept_at(const struct link *link)
{
    return link ? CONTAINER_OF(struct kept_mapping, link, link) : nullptr;
}

static size_t with_margins(size_t bytes)
{
    return bytes + 2 * MARGIN_BYTES;
}

/* All of it, since the system resizes only a mapping that has the same advice throughout. */
static void advise_mapping(const struct run *run, bool huge)
{
    mtp_os_advise_huge(run->start - MARGIN_BYTES, with_margins(run->bytes), huge);
}

static struct run *add_mapping(char *start, size_t bytes)
{
    struct run *run = mtp_pagemap_add_run(start, bytes);
    run->is_mapping = true;
    return run;
}

static void forget_range(const char *start, size_t bytes)
{
    mtp_pagemap_assign(start, bytes, nullptr);
    mtp_pagemap_note_unmapping(start, bytes);
}

static void unmap_or_release(char *start, size_t bytes)
{
    if (!mtp_os_unmap(start, bytes))
        mtp_os_release(start, bytes);
}

/* ---- Mapping and resizing. Only the callers count the bytes. ---- */

static struct run *map_run(size_t bytes, size_t alignment)
{
    size_t lead = max_size(alignment, MARGIN_BYTES);
    char *base =
        mtp_os_map(lead + bytes + MARGIN_BYTES, alignment > mtp_os_page_bytes() ? lead : 1, 0);
    if (!base)
        return nullptr;
    mtp_os_unmap(base, lead - MARGIN_BYTES);
    if (mtp_pagemap_cover(base + lead, bytes, nullptr))
        return add_mapping(base + lead, bytes);
    mtp_os_unmap(base + lead - MARGIN_BYTES, with_margins(bytes));
    return nullptr;
}

static void unmap_run(const struct run *run)
{
    struct run gone = *run;
    forget_range(gone.start, gone.bytes);
    unmap_or_release(gone.start - MARGIN_BYTES, with_margins(gone.bytes));
}

static void shrink_mapping(struct run *run, size_t bytes)
{
    char *end = run->start + bytes;
    size_t less = run->bytes - bytes;
    forget_range(end, less);
    mtp_pagemap_assign(end - 1, 1, run);
    if (!mtp_os_release_to_zero(end, MARGIN_BYTES)) /* it may grow over them again */
        mtp_contents_clear_warm(end, MARGIN_BYTES);
    unmap_or_release(end + MARGIN_BYTES, less);
    run->bytes = bytes;
}

/* The system moves the pages, and copies nothing. A move cannot be undone, so the records that it
 * may need are mapped first. */
static struct run *grow_mapping(struct run *run, size_t bytes)
{
    struct record_pages ahead = mtp_pagemap_map_ahead(bytes);
    if (!ahead.start)
        return nullptr;
    struct run before = *run;
    forget_range(before.start, before.bytes);
    char *base =
        mtp_os_remap(before.start - MARGIN_BYTES, with_margins(before.bytes), with_margins(bytes));
    if (base) {
        mtp_pagemap_cover(base + MARGIN_BYTES, bytes, &ahead);
        run = add_mapping(base + MARGIN_BYTES, bytes);
    } else {
        mtp_pagemap_assign(before.start, before.bytes, run);
    }
    mtp_os_unmap(ahead.start, ahead.bytes);
    return base ? run : nullptr;
}

/* ---- In use ---- */

struct run *mtp_mapping_take(const struct run_request *request)
{
    if (!mtp_retain_commit(request->bytes))
        return nullptr;
    struct run *run = map_run(request->bytes, request->alignment);
    if (run)
        advise_mapping(run, mtp_huge_replaces_full(request->bytes));
    else
        retain_add_committed(-request->bytes);
    return run;
}

struct run *mtp_mapping_resize(struct run *run, size_t bytes)
{
    size_t before = run->bytes;
    if (bytes <= before) {
        if (bytes < before)
            shrink_mapping(run, bytes);
        retain_add_committed(bytes - before);
        ATOMIC_ADD(mtp_totals.released, before - bytes);
        return run;
    }
    if (!mtp_retain_commit(bytes - before))
        return nullptr;
    advise_mapping(run, false);
    if (!(run = grow_mapping(run, bytes)))
        retain_add_committed(before - bytes);
    return run;
}

/* ---- Kept ---- */

/* With the zone locked. `place` is the one that it is to come before, or NULL. */
static void keep_mapping(struct zone *zone, struct run *run, struct link *place, size_t lap)
{
    struct kept_mapping *kept = CONTAINER_OF(struct kept_mapping, run, run);
    run->is_kept = true;
    kept->link = (struct link){};
    kept->lap = lap;
    ring_insert(&zone->mappings, place, &kept->link);
    stock_add(&zone->stock, run->bytes);
}

static struct run *stop_keeping(struct zone *zone, struct kept_mapping *kept)
{
    ring_remove(&zone->mappings, &kept->link);
    stock_add(&zone->stock, -kept->run.bytes);
    return &kept->run;
}

void mtp_mapping_give(struct zone *zone, struct run *run)
{
    advise_mapping(run, false); /* the program may have given advice of its own */
    zone_lock(zone);
    keep_mapping(zone, run, nullptr, current_lap());
    zone_unlock(zone);
}

void mtp_mapping_mend(struct zone *zone)
{
    ring_mend(&zone->mappings);
    RING_EACH (struct link, link, &zone->mappings)
        stock_add(&zone->stock, kept_at(link)->run.bytes);
}

static size_t distance(size_t a, size_t b)
{
    return excess(a, b) + excess(b, a);
}

/* The nearest in length of the last few, but none that would lose more than half. */
static struct run *take_nearest(struct zone *zone, const struct run_request *request)
{
    struct kept_mapping *best = nullptr;
    zone_lock(zone);
    struct link *link = ring_last(&zone->mappings);
    for (size_t tries = 0; link && tries < MAPPINGS_TO_TRY; tries++) {
        const struct run *run = &kept_at(link)->run;
        bool keeps_alignment =
            request->alignment <= mtp_os_page_bytes() ||
            ((uintptr_t)run->start % request->alignment == 0 && run->bytes >= request->bytes);
        if (keeps_alignment && run->bytes / 2 <= request->bytes &&
            (!best ||
             distance(run->bytes, request->bytes) < distance(best->run.bytes, request->bytes)))
            best = kept_at(link);
        link = ring_before(&zone->mappings, link);
    }
    struct run *run = best ? stop_keeping(zone, best) : nullptr;
    if (run && run->bytes < request->bytes)
        mtp_retain_note_new_pages(&zone->stock, request->bytes - run->bytes);
    zone_unlock(zone);
    return run;
}

struct run *mtp_mapping_reuse(struct zone *zone, const struct run_request *request)
{
    struct run *kept = take_nearest(zone, request);
    if (!kept)
        return nullptr;
    size_t used = min_size(kept->bytes, request->bytes);
    struct run *run = mtp_mapping_resize(kept, request->bytes);
    if (!run) {
        mtp_mapping_give(zone, kept);
        return nullptr;
    }
    run->is_kept = false;
    if (request->zeroed)
        mtp_contents_clear(run->start, used);
    if (request->bytes - used >= FRAME_BYTES && mtp_huge_replaces_full(request->bytes - used))
        advise_mapping(run, true);
    return run;
}

/* The mapping keeps at least a unit. Its new margin ends right at the frame, so that the next frame
 * to go joins this one. */
struct zone *mtp_mapping_give_up_frame(struct zone *zone)
{
    struct run *run = nullptr;
    if (PEEK(zone->stock.kept.bytes) == 0)
        return nullptr;
    zone_lock(zone);
    RING_EACH (struct link, link, &zone->mappings)
        if (!run && kept_at(link)->run.bytes >= 2 * (FRAME_BYTES + UNIT_BYTES))
            run = stop_keeping(zone, kept_at(link));
    zone_unlock(zone);
    if (!run)
        return nullptr;

    char *end = run->start + run->bytes + MARGIN_BYTES;
    char *frame = (char *)((uintptr_t)end & -FRAME_BYTES) - FRAME_BYTES;
    size_t left = (size_t)(frame - MARGIN_BYTES - run->start);
    mtp_pagemap_assign(run->start + left, run->bytes - left, nullptr);
    mtp_pagemap_assign(run->start + left - 1, 1, run);
    mtp_contents_clear_warm(run->start + left, MARGIN_BYTES);
    unmap_or_release(frame + FRAME_BYTES, (size_t)(end - frame) - FRAME_BYTES);
    retain_add_committed(left + FRAME_BYTES - run->bytes);
    run->bytes = left;
    mtp_mapping_give(zone, run);
    return mtp_growth_adopt(zone, frame, FRAME_BYTES);
}

size_t mtp_mapping_release(size_t shard, size_t hand, size_t bytes)
{
    struct zone *zone = &mtp_zones[shard];
    if (PEEK(zone->stock.kept.bytes) == 0)
        return 0;
    zone_lock(zone);
    struct kept_mapping *kept = kept_at(ring_first(&zone->mappings));
    struct run *run = kept && !is_young(kept->lap, hand) ? stop_keeping(zone, kept) : nullptr;
    zone_unlock(zone);
    if (!run)
        return 0;

    size_t left = excess(run->bytes, bytes) / UNIT_BYTES * UNIT_BYTES;
    left = left < FRAME_BYTES ? 0 : left;
    bytes = run->bytes - left;
    mtp_huge_note_full(mtp_contents_full_bytes(run->start + left, bytes));
    if (left > 0) {
        mtp_os_split_huge_page(run->start + left);
        shrink_mapping(run, left);
    } else {
        unmap_run(run);
    }

    zone_lock(zone);
    if (left > 0)
        keep_mapping(zone, run, ring_first(&zone->mappings), kept->lap);
    mtp_retain_note_release(&zone->stock, bytes);
    zone_unlock(zone);
    TRACE("release bytes=%zu committed=%zu", bytes, PEEK(mtp_totals.committed));
    return bytes;
}
