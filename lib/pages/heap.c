#include "heap.h"

#include "../base/cpu.h"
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

/* Takes the units, unless the resident limit forbids it. Either way it unlocks their arena, before
 * it clears them or pages them in. */
static bool occupy_and_unlock(struct extent extent, enum unit_kind kind,
                              const struct run_request *request)
{
    struct arena *arena = extent.region->arena;
    size_t new_bytes = kind == FREE ? extent_bytes(extent) - mtp_arena_bytes_in(extent, DIRTY) : 0;
    if (new_bytes > 0 && !mtp_retain_commit(new_bytes)) {
        arena_unlock(arena);
        return false;
    }
    struct extent to_clear = request->zeroed ? dirty_part(extent) : (struct extent){0};
    mtp_arena_withdraw(extent);
    if (new_bytes > 0)
        mtp_retain_note_new_pages(&arena->stock, new_bytes);
    arena_unlock(arena);

    if (to_clear.first < to_clear.end)
        mtp_contents_clear(extent_start(to_clear), extent_bytes(to_clear));
    if (new_bytes > 0 && request->is_dense)
        mtp_os_populate(extent_start(extent), extent_bytes(extent));
    mtp_pagemap_label(extent_start(extent), extent_bytes(extent), 0);
    return true;
}

static struct run *take_from(struct arena *arena, enum unit_kind kind,
                             const struct run_request *request)
{
    if (arena_bytes(arena, kind) < request->bytes)
        return NULL;
    if (arena_lock(arena))
        mtp_shard_follow_cpu();
    struct extent extent = mtp_arena_find(arena, kind, request->bytes / UNIT_BYTES,
                                          max_size(request->alignment / UNIT_BYTES, 1));
    if (!extent.region) {
        arena_unlock(arena);
        return NULL;
    }
    return occupy_and_unlock(extent, kind, request)
               ? mtp_pagemap_add_run(extent_start(extent), request->bytes)
               : NULL;
}

static bool needs_mapping(const struct run_request *request)
{
    ASSERT(request->bytes > 0 && request->bytes % UNIT_BYTES == 0);
    return request->bytes > LONGEST_IN_ARENA || request->alignment > FRAME_BYTES;
}

struct run *mtp_pages_reuse(const struct run_request *request)
{
    struct arena *home = &mtp_arenas[mtp_my_shard];
    return needs_mapping(request) ? mtp_mapping_reuse(home, request)
                                  : take_from(home, DIRTY, request);
}

static struct run *take_on_huge_page(struct arena *home, const struct run_request *request)
{
    struct run *run = take_from(home, READY, request);
    struct arena *arena = run ? NULL : mtp_huge_grow(home);
    if (arena)
        run = take_from(arena, READY, request);
    mtp_huge_note_use(home);
    return run;
}

static struct arena *grow(struct arena *home, const struct run_request *request)
{
    size_t bytes = round_up(request->bytes, FRAME_BYTES);
    bool is_huge = !request->zeroed && mtp_retain_has_room(bytes) && mtp_huge_replaces_full(bytes);
    return mtp_growth_map(home, bytes, is_huge ? DIRTY : FREE);
}

struct run *mtp_pages_take_new(const struct run_request *request)
{
    if (needs_mapping(request))
        return mtp_mapping_take(request);

    struct arena *home = &mtp_arenas[mtp_my_shard];
    struct run *run = request->is_dense ? take_on_huge_page(home, request) : NULL;
    for (struct arena *arena = home; !run && arena && mtp_retain_has_room(request->bytes);)
        if (!(run = take_from(arena, FREE, request)))
            arena = grow(home, request);
    /* The system has no more, so any unit of any arena will do. */
    for (size_t i = 0; !run && i < mtp_shard_count(); i++)
        if (!(run = take_from(&mtp_arenas[i], FREE, request)))
            run = take_from(&mtp_arenas[i], READY, request);
    return run;
}

/* They are all of the run, or its end. */
static void give_units(char *start, size_t bytes, const struct run *run)
{
    struct extent extent = extent_of(start, bytes);
    if (run->bytes >= FRAME_BYTES)
        mtp_huge_withdraw_advice(extent);
    mtp_pagemap_assign(start, bytes, NULL);
    arena_lock(extent.region->arena);
    mtp_arena_add(extent, FREE);
    mtp_arena_add(extent, DIRTY);
    arena_unlock(extent.region->arena);
}

void mtp_pages_give(struct run *run)
{
    if (run->is_mapping)
        mtp_mapping_give(&mtp_arenas[mtp_my_shard], run);
    else
        give_units(run->start, run->bytes, run);
}

static bool take_if_free(struct extent extent)
{
    arena_lock(extent.region->arena);
    if (extent_find(extent, FREE, false) < extent.end) {
        arena_unlock(extent.region->arena);
        return false;
    }
    return occupy_and_unlock(extent, FREE, &(struct run_request){0});
}

static bool extend(struct run *run, size_t more)
{
    struct extent extent = extent_of(run->start, run->bytes + more);
    extent.first = extent.end - more / UNIT_BYTES;
    if (extent.end > REGION_UNITS || run->bytes + more > LONGEST_IN_ARENA)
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
        give_units(run->start + bytes, run->bytes - bytes, run);
    else if (bytes > run->bytes && !extend(run, bytes - run->bytes))
        return NULL;
    run->bytes = bytes;
    return run;
}

size_t mtp_pages_publish(size_t shard)
{
    struct arena *arena = &mtp_arenas[shard];
    arena_lock(arena);
    mtp_retain_publish(&arena->stock.kept, &mtp_totals.kept);
    size_t bytes = arena->stock.kept.bytes;
    arena_unlock(arena);
    return bytes;
}
