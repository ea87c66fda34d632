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

#include "lanes.h"
#include "os.h"
#include "registry.h"

/* Quiet means off the slow path. A busy thread that stays inline looks the same, and pays with a
 * refill of each list. */
#define IDLE_MS 4
/* Arrays cost more to release and page in again, so they wait longer. */
#define PARKED_MS 32
/* One pass frees about this much, which bounds the pause of the call that runs it. */
#define BYTES_PER_PASS (2 * MIB)

/* Each cache is locked alone. Only a holder of the registry's lock closes one, so a cache that is
 * closed at step 3 has been closed since step 1. A seized cache must not be closed again, since its
 * arrays may be gone; it is not, because only caches with a grant of budget are. */
static void close_cache(struct cache *cache)
{
    mtp_cache_close(cache);
    mtp_unlock(&cache->lock);
}

static void act_if(struct cache *cache, enum cache_state state, void (*act)(struct cache *cache))
{
    if (PEEK(cache->state) != state)
        return;
    mtp_lock(&cache->lock);
    if (cache->state == state)
        act(cache);
    mtp_unlock(&cache->lock);
}

static void act_on_each(struct ring *caches, enum cache_state state,
                        void (*act)(struct cache *cache))
{
    RING_EACH (struct cache, cache, caches)
        act_if(cache, state, act);
}

static void pass_over_idle(struct ring *caches, uint64_t now, bool insistent)
{
    mtp_registry_empty_spares();

    /* Among very many threads, taking modest caches for every wish would only churn them. */
    size_t spared = insistent ? 0 : MODEST_CACHE_BYTES, found = 0;
    RING_EACH (struct cache, cache, caches) {
        if (PEEK(cache->active_at) + PARKED_MS <= now)
            act_if(cache, CACHE_SEIZED, mtp_cache_strip);
        if (PEEK(cache->allowance.granted) > spared && PEEK(cache->active_at) + IDLE_MS <= now &&
            mtp_try_lock(&cache->lock)) {
            found += cache->allowance.granted;
            close_cache(cache);
        }
        if (found >= BYTES_PER_PASS) {
            ring_remove(caches); /* the next pass starts after this one's last */
            ring_prepend(&cache->link, caches);
            break;
        }
    }
    if (found > 0 && mtp_os_fence_threads())
        act_on_each(caches, CACHE_CLOSED, mtp_cache_seize);
}

void mtp_reclaim_idle(uint64_t now, bool insistent)
{
    static uint64_t last_pass_at[2]; /* one pass of each kind in a tick of the clock */
    if (PEEK(last_pass_at[insistent]) >= now)
        return;
    /* If nobody waited for a holder that was preempted, it would queue behind every busy thread,
     * and they would all go short meanwhile. */
    struct ring *caches = insistent ? mtp_registry_lock() : mtp_registry_try_lock();
    if (!caches)
        return;
    if (last_pass_at[insistent] < now) {
        POKE(last_pass_at[insistent], now);
        pass_over_idle(caches, now, insistent);
    }
    mtp_registry_unlock();
}

void mtp_reclaim_spares(void)
{
    if (mtp_registry_try_lock()) {
        mtp_registry_empty_spares();
        mtp_registry_unlock();
    }
}

void mtp_reclaim_all(void)
{
    empty_my_cache();
    mtp_lanes_empty_all();
    struct ring *caches = mtp_registry_lock();
    mtp_registry_reap();
    /* An earlier fence still holds for these. */
    act_on_each(caches, CACHE_SEIZED, mtp_cache_seize);
    act_on_each(caches, CACHE_STRIPPED, mtp_cache_seize);

    bool found = false;
    RING_EACH (struct cache, cache, caches) {
        if (PEEK(cache->allowance.granted) > 0) {
            mtp_lock(&cache->lock);
            close_cache(cache);
            found = true;
        }
    }
    if (found && mtp_os_fence_threads())
        act_on_each(caches, CACHE_CLOSED, mtp_cache_seize);
    mtp_limit_rebase(mtp_registry_sum_ledgers().unmetered);
    mtp_registry_unlock();
}

void mtp_reclaim_arrays(void)
{
    act_on_each(mtp_registry_lock(), CACHE_SEIZED, mtp_cache_strip);
    mtp_registry_unlock();
}
