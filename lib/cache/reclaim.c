/* An owner pops and pushes with no lock and no fence, and may be stopped between any two
 * instructions. The reclaimer pays for both sides:
 *
 *   owner's pop               owner's push              reclaimer
 *   1. store top - 1          1. load limit, or fail    1. close the lists, under the cache's lock
 *   2. load bottom, or undo   2. store the slot         2. fence every thread (membarrier)
 *   3. the block is its own   3. store top + 1          3. under the lock, if still closed: load
 *                                                          top, and take the slots below it
 *
 * The invariant: once the fence has run, a slot below a closed list's top is not the owner's.
 *
 * A pop that finds the list open loaded bottom before the fence, so its store of top is visible,
 * and its slot is not below. Any later pop fails, and at worst hides one block for a moment. One
 * push may be in flight; its slot is below top only once written. The reclaimer writes neither top
 * nor a slot above it, and frees no array. What it misses, the owner flushes on its next call.
 *
 * Without membarrier there is only step 1, which asks the owner to flush.
 *
 * A seizure misses at most one block, pushed late or hidden by a failing pop, and that block is
 * also the list's `next`. So the arrays' pages can be released, too.
 *
 * tests/model checks this protocol, and that it needs each step. */
#include "reclaim.h"

#include "../base/os.h"
#include "../base/ticker.h"
#include "registry.h"

/* A reclaim that did not help is not repeated for this many refusals. */
constexpr size_t REFUSALS_PER_RECLAIM = 64;

enum victims {
    ALL_CACHES,
    /* Those that have not missed since the last look. A busy thread that stays inline seems so too,
     * and pays with a refill of each list. */
    QUIET_CACHES,
    /* Those whose owners have made no call at all since the last round. The others are watched. */
    IDLE_CACHES,
};

/* Guarded by the registry's lock. */
static size_t watch_round;

size_t mtp_caches_taken;

static struct cache *cache_with(struct grant *grant)
{
    return CONTAINER_OF(struct cache, grant, grant);
}

static bool is_victim(struct cache *cache, enum victims victims)
{
    if (victims == IDLE_CACHES)
        return cache->state == CACHE_WATCHED && cache->watched_in != watch_round;
    return victims == ALL_CACHES ||
           !__atomic_exchange_n(&cache->grant.was_active, false, __ATOMIC_RELAXED);
}

/* Step 1. Returns the budget that it will free.
 *
 * Only a holder of the registry's lock closes a cache, so one that is closed at step 3 has been
 * closed since now. A seized cache has no budget, and so is never closed again. */
static size_t close_if_victim(struct cache *cache, enum victims victims, struct ring *closed)
{
    /* Whoever holds the lock is at work. */
    if (victims == ALL_CACHES)
        cache_lock(cache);
    else if (!cache_try_lock(cache))
        return 0;
    size_t granted = is_victim(cache, victims) ? cache->grant.granted : 0;
    if (granted > 0) {
        mtp_cache_close(cache, CACHE_CLOSED);
        ring_append(closed, &cache->victim_link);
    } else if (victims == IDLE_CACHES && cache->state == CACHE_IN_USE) {
        mtp_cache_close(cache, CACHE_WATCHED);
        cache->watched_in = watch_round;
        ticker_note_work();
    }
    cache_unlock(cache);
    return granted;
}

static void seize_if(struct cache *cache, enum cache_state state)
{
    cache_lock(cache);
    if (cache->state == state) {
        ATOMIC_ADD(mtp_caches_taken, state == CACHE_CLOSED);
        mtp_cache_seize(cache);
    }
    cache_unlock(cache);
}

/* Looks at the next holders, up to `looks` of them, until it has found `bytes` of budget. */
static void reclaim_from(const struct cache *mine, enum victims victims, size_t looks, size_t bytes)
{
    struct ring closed = {};
    for (struct grant *holder; bytes > 0 && looks-- > 0 && (holder = mtp_budget_next_holder());) {
        struct cache *cache = cache_with(holder);
        if (cache != mine && !is_linked(&cache->victim_link))
            bytes = excess(bytes, close_if_victim(cache, victims, &closed));
    }
    bool is_fenced = ring_first(&closed) && mtp_os_fence_threads();
    for (struct link *link; (link = ring_take_first(&closed));)
        if (is_fenced)
            seize_if(CONTAINER_OF(struct cache, victim_link, link), CACHE_CLOSED);
}

NOINLINE void mtp_reclaim_for(struct cache *cache)
{
    enum supply supply = cache->supply;
    cache->supply = PLENTY;
    if (supply == RUNNING_LOW) {
        cache->refusals = 0;
        if (!mtp_registry_try_lock())
            return;
    } else if (cache->refusals++ % REFUSALS_PER_RECLAIM == 0) {
        /* If nobody waited for a reclaimer that was preempted, it would queue behind every busy
         * thread, and they would all go short meanwhile. */
        mtp_registry_lock();
    } else {
        return;
    }
    reclaim_from(cache, QUIET_CACHES, 2 * mtp_budget_holder_count(), mtp_budget_shortfall());
    mtp_registry_unlock();
}

size_t mtp_reclaim_begin_round()
{
    mtp_registry_lock();
    mtp_registry_reap();
    watch_round++;
    mtp_registry_unlock();
    return mtp_budget_holder_count();
}

void mtp_reclaim_idle(size_t looks)
{
    mtp_registry_lock();
    reclaim_from(nullptr, IDLE_CACHES, looks, SIZE_MAX);
    mtp_registry_unlock();
}

void mtp_reclaim_holders(struct cache *mine)
{
    mtp_cache_empty(mine);
    mtp_registry_lock();
    if (mtp_budget_holder_count() > 0)
        mtp_registry_empty_unowned();
    reclaim_from(mine, ALL_CACHES, mtp_budget_holder_count(), SIZE_MAX);
    mtp_registry_unlock();
}

void mtp_reclaim_all(struct cache *mine)
{
    mtp_registry_lock();
    mtp_registry_reap();
    mtp_registry_unlock();
    mtp_reclaim_holders(mine);

    mtp_registry_lock();
    RING_EACH (struct cache, cache, mtp_registry_caches())
        seize_if(cache, CACHE_SEIZED); /* the earlier fence still holds */
    mtp_limit_rebase(mtp_registry_sum_ledgers().unmetered);
    mtp_registry_unlock();
}

bool mtp_reclaim_finds(const struct bucket *bucket, const void *block)
{
    bool found = false;
    mtp_registry_lock();
    mtp_registry_empty_unowned();
    RING_EACH (struct cache, cache, mtp_registry_caches()) {
        cache_lock(cache);
        found |= mtp_cache_holds(cache, bucket, block);
        cache_unlock(cache);
    }
    mtp_registry_unlock();
    return found;
}
