/* Whole frames go first, since they can come back as huge pages; and the highest first, since the
 * lowest are taken next. Units are out of the bitmaps while the system call runs, with no lock. */
#include "../base/cpu.h"
#include "../base/os.h"
#include "heap.h"
#include "huge.h"

/* Parts of frames may exceed the allowance by this much, though never the bound. */
#define PARTS_SLACK_BYTES (8 * MIB)

enum portion { WHOLE_FRAMES, PARTS_OF_FRAMES };

/* Those that have a dirty unit, and that the system has not refused. */
static uint64_t releasable_frames(const struct region *region)
{
    uint64_t frames = region->mapped & ~region->locked;
    return frames & ~mtp_arena_frames_where(region->dirty, frames, false);
}

/* The highest stretch of wholly free frames that have dirty units, of up to about `bytes`. */
static struct extent choose_frames(struct region *region, size_t bytes)
{
    uint64_t frames = mtp_arena_frames_where(region->free, releasable_frames(region), true);
    if (frames == 0)
        return (struct extent){0};
    size_t end = highest_bit(frames) + 1, first = end - 1;
    while (first > 0 && frames >> (first - 1) & 1 && (end - first) * FRAME_BYTES < bytes)
        first--;
    return extent_of_frames(region, bit_range(first, end));
}

/* The highest stretch of dirty units within one frame. */
static struct extent choose_units(struct region *region)
{
    uint64_t frames = releasable_frames(region);
    if (frames == 0)
        return (struct extent){0};
    size_t end = extent_of_frames(region, frames).end;
    while (!bits_test(region->dirty, end - 1))
        end--;
    size_t first = end - 1;
    while (first % FRAME_UNITS != 0 && bits_test(region->dirty, first - 1))
        first--;
    return (struct extent){region, first, end};
}

static struct extent choose_extent(const struct arena *arena, enum portion portion, size_t bytes)
{
    struct extent extent = {0};
    for (struct region *region = ring_last(&arena->open); region && !extent.region;
         region = ring_before(&arena->open, region))
        if (region->dirty_count > 0)
            extent = portion == WHOLE_FRAMES ? choose_frames(region, bytes) : choose_units(region);
    return extent;
}

/* Once a region has no run and no dirty unit, the records of its first stretch of mapped frames are
 * released. Those of unmapped frames stay, since a run that is a mapping may lie there. */
static void release_records_if_vacant(struct region *region)
{
    if (region->dirty_count > 0 || region->free_count < count_bits(region->mapped) * FRAME_UNITS ||
        mtp_os_page_bytes() > FRAME_UNITS * RUN_RECORD_BYTES)
        return;
    struct extent extent = extent_of_frames(region, lowest_stretch(region->mapped));
    mtp_os_release(region->records[extent.first], (extent.end - extent.first) * RUN_RECORD_BYTES);
}

/* A frame that the system refuses to release is not offered again until a trim, and does not count
 * towards the allowance. */
static void note_locked(struct extent extent)
{
    mtp_retain_note_refusal(FRAME_BYTES);
    extent.region->locked |= extent_frames(extent);
}

/* Returns the dirty bytes that it offered to the system: 0 if there were none. */
static size_t release_extent(struct arena *arena, enum portion portion, size_t bytes)
{
    arena_lock(arena);
    struct extent extent = choose_extent(arena, portion, bytes);
    if (!extent.region) {
        arena_unlock(arena);
        return 0;
    }
    struct region *region = extent.region;
    if (portion == PARTS_OF_FRAMES)
        mtp_huge_prepare_hole(extent);
    size_t dirty_bytes = mtp_arena_remove_free(extent);
    arena_unlock(arena);

    bool gone = mtp_os_release(extent_start(extent), extent_bytes(extent));
    bool is_one_frame = extent_bytes(extent) <= FRAME_BYTES;

    arena_lock(arena);
    mtp_arena_add_free(extent, !gone);
    if (gone) {
        mtp_huge_note_release(extent);
        mtp_retain_note_release(dirty_bytes);
        release_records_if_vacant(region);
    } else {
        mtp_retain_add_committed(extent_bytes(extent) - dirty_bytes);
        if (is_one_frame)
            note_locked(extent);
    }
    arena_unlock(arena);
    /* Which of several frames it refused shows only when they are offered singly. */
    return gone || is_one_frame ? dirty_bytes : release_extent(arena, portion, 1);
}

/* Returns how many of the bytes are still to go. */
static size_t release_from(struct arena *arena, enum portion portion, size_t bytes)
{
    for (size_t offered = 1; bytes > 0 && offered > 0 && PEEK(arena->dirty.bytes) > 0;
         bytes = excess(bytes, offered))
        offered = release_extent(arena, portion, bytes);
    return bytes;
}

static size_t release_portion(enum portion portion, size_t bytes)
{
    size_t count = mtp_shard_count(), here = mtp_my_shard;
    for (size_t i = 0; i < count; i++)
        bytes = release_from(&mtp_arenas[(here + i) % count], portion, bytes);
    return bytes;
}

void mtp_pages_release(size_t bytes)
{
    release_portion(PARTS_OF_FRAMES, release_portion(WHOLE_FRAMES, bytes));
}

/* In a mass free, a frame that is partly free will soon be wholly so, and need not be split. */
void mtp_pages_release_surplus(void)
{
    size_t surplus = mtp_retain_surplus_runs();
    if (likely(surplus == 0))
        return;
    surplus = release_portion(WHOLE_FRAMES, surplus);
    release_portion(PARTS_OF_FRAMES, excess(surplus, PARTS_SLACK_BYTES));
}

void mtp_pages_release_unused(void)
{
    for (struct arena *arena = mtp_arenas; arena < mtp_arenas + mtp_shard_count(); arena++) {
        arena_lock(arena);
        size_t unused = arena->least_dirty;
        arena->least_dirty = arena->dirty.bytes;
        arena_unlock(arena);
        release_from(arena, PARTS_OF_FRAMES, release_from(arena, WHOLE_FRAMES, unused));
    }
}

void mtp_pages_release_all(void)
{
    for (struct arena *arena = mtp_arenas; arena < mtp_arenas + mtp_shard_count(); arena++) {
        arena_lock(arena);
        for (struct region *region = arena->newest; region; region = region->older)
            region->locked = 0;
        arena_unlock(arena);
    }
    mtp_retain_reset();
    mtp_pages_release(SIZE_MAX);
}

bool mtp_pages_release_inside(const struct run *run, char *start, size_t bytes)
{
    if (!run->is_mapping) {
        struct extent extent = extent_of(start, bytes);
        arena_lock(extent.region->arena);
        mtp_huge_prepare_hole(extent);
        arena_unlock(extent.region->arena);
    }
    bool gone = mtp_os_release(start, bytes);
    if (gone)
        mtp_retain_note_release(bytes);
    return gone;
}
