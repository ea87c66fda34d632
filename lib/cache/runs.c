#include "runs.h"

#include "../base/gate.h"
#include "miss.h"
#include "room.h"

/* Shelved runs would lie in the way of those that grow, so a resize keeps this many off it. */
constexpr size_t PAUSE_AFTER_RESIZE = 64;

void *mtp_run_take(struct cache *cache, const struct request *request)
{
    size_t usable = large_usable_bytes(request->size),
           bytes = large_run_bytes(usable, request->alignment);
    if (!large_count(client_of(cache), usable, request->charge))
        return nullptr;
    bool suits_shelf = cache && !request->zeroed && request->alignment <= UNIT_BYTES;
    struct run *run = likely(suits_shelf) ? shelf_take(&cache->shelf, bytes) : nullptr;
    if (!run) {
        mtp_gate_enter();
        run = mtp_large_take_run(client_of(cache), bytes, request);
        mtp_gate_leave();
    }
    if (likely(run))
        return large_hand_out(run, usable, request->alignment);
    large_count(client_of(cache), -usable, PAST_LIMIT);
    return nullptr;
}

/* MTPOOL_LIMIT does not count a shelf, and a chosen budget is better spent on lists. */
static bool deserves_place(struct cache *cache, const struct run *run)
{
    cache->shelf_pause = excess(cache->shelf_pause, 1);
    return cache->shelf_pause == 0 && run->bytes <= LONGEST_ON_SHELF && !run->is_mapping &&
           PEEK(mtp_caches_have_lists) && !setting(MTPOOL_OPT_LIMIT) &&
           !mtp_settings_is_chosen(MTPOOL_OPT_CACHE_BYTES);
}

/* Makes a place for the run, in place of the oldest. False if the cache has no room for it. */
NOINLINE static bool shelve_in_new_place(struct cache *cache, struct run *run)
{
    struct shelf *shelf = &cache->shelf;
    size_t i = shelf->next_to_change++ % SHELF_PLACES, bytes = run->bytes;
    begin_miss(cache, nullptr);
    cache->grant.used -= shelf_close_place(shelf, i);
    bool has_room = mtp_room_add(cache, bytes);
    if (has_room) {
        POKE(shelf->lengths[i], (uint32_t)bytes);
        __atomic_store_n(&shelf->places[i], (uintptr_t)run, __ATOMIC_RELEASE);
    }
    end_miss(cache);
    return has_room;
}

void mtp_run_give(struct cache *cache, struct run *run)
{
    large_count(client_of(cache), -large_in_run(run)->usable, PAST_LIMIT);
    run->is_kept = true;
    if (likely(cache && shelf_put(&cache->shelf, run)))
        return;
    mtp_gate_enter();
    if (!cache || !deserves_place(cache, run) || !shelve_in_new_place(cache, run))
        mtp_large_give_run(run, client_shard(client_of(cache)));
    mtp_gate_leave();
}

void *mtp_run_resize(struct cache *cache, struct run *run, size_t size)
{
    mtp_gate_enter();
    if (cache) {
        if (cache->shelf_pause == 0) {
            cache_lock(cache);
            mtp_cache_close_shelf(cache);
            cache_unlock(cache);
        }
        cache->shelf_pause = PAUSE_AFTER_RESIZE;
    }
    void *block = mtp_large_resize(client_of(cache), run, size);
    mtp_gate_leave();
    return block;
}
