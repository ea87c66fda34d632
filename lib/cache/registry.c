#include "registry.h"

#include "../base/gate.h"
#include "alive.h"
#include "lease.h"

/* Up to this many caches of exited threads keep their arrays and batch sizes for new threads. */
constexpr size_t MOST_UNOWNED = 16;
/* A thread with so few misses is likely one of a series, so it leaves its blocks for the next, in
 * at most one cache for each shard. */
constexpr size_t BRIEF_THREAD_MISSES = 256;
/* More than one, so that the dead are found faster than they can come. */
constexpr size_t PROBES_PER_JOIN = 4;

/* Guarded by the lock, though others peek at the counts. */
static struct {
    struct lock lock;
    struct ring caches, unowned;
    struct ring known_to_pools; /* also unowned, but without lists: a lease points to each */
    size_t cache_count, unowned_count;
} registry;

static THREAD_LOCAL bool has_exited;

void mtp_registry_lock()
{
    mtp_lock(&registry.lock, RANK_REGISTRY);
}

bool mtp_registry_try_lock()
{
    return mtp_try_lock(&registry.lock, RANK_REGISTRY);
}

void mtp_registry_unlock()
{
    mtp_unlock(&registry.lock, RANK_REGISTRY);
}

const struct ring *mtp_registry_caches()
{
    return &registry.caches;
}

size_t mtp_registry_thread_count()
{
    return PEEK(registry.cache_count);
}

static void count_caches(size_t change)
{
    POKE(registry.cache_count, registry.cache_count + change);
    mtp_budget_set_threads(registry.cache_count);
}

/* ---- Leaving ---- */

static void fold_ledger(struct cache *cache)
{
    ATOMIC_ADD(mtp_common_ledger.unmetered, PEEK(cache->client.ledger.unmetered));
    ATOMIC_ADD(mtp_common_ledger.first_level_bytes, PEEK(cache->client.ledger.first_level_bytes));
    ATOMIC_ADD(mtp_common_ledger.large_bytes, PEEK(cache->client.ledger.large_bytes));
    cache->client.ledger = (struct ledger){};
}

static bool may_leave_blocks()
{
    return PEEK(registry.unowned_count) < min_size(mtp_shard_count(), MOST_UNOWNED);
}

/* The caller holds the cache's `alive`. */
static void retire(struct cache *cache)
{
    mtp_alive_drop(cache);
    POKE(cache->is_forking, false);
    if (!may_leave_blocks())
        mtp_cache_empty(cache);
    fold_ledger(cache);
    ring_remove(&registry.caches, &cache->link);
    count_caches(-(size_t)1);
    if (registry.unowned_count < MOST_UNOWNED) {
        ring_prepend(&registry.unowned, &cache->link);
        POKE(registry.unowned_count, registry.unowned_count + 1);
    } else if (mtp_lease_free_all(cache)) {
        pthread_mutex_destroy(&cache->alive);
        mtp_cache_destroy(cache);
    } else {
        mtp_cache_free_lists(cache);
        ring_append(&registry.known_to_pools, &cache->link);
    }
}

static bool retire_if_dead(struct cache *cache)
{
    if (!mtp_alive_take_from_dead(cache))
        return false;
    mtp_cache_empty(cache);
    retire(cache);
    return true;
}

void mtp_registry_empty_unowned()
{
    RING_EACH (struct cache, cache, &registry.unowned)
        mtp_cache_empty(cache);
}

void mtp_registry_reap()
{
    mtp_registry_empty_unowned();
    RING_EACH (struct cache, cache, &registry.caches)
        retire_if_dead(cache);
}

void mtp_registry_reap_until_one_lives()
{
    mtp_gate_enter();
    mtp_registry_lock();
    for (struct cache *cache; (cache = ring_first(&registry.caches)) && retire_if_dead(cache);)
        continue;
    mtp_registry_unlock();
    mtp_gate_leave();
}

void mtp_registry_leave(struct cache *cache)
{
    has_exited = true;
    if (!cache)
        return;
    mtp_gate_enter();
    mtp_cache_adopt(nullptr);
    if (cache->misses > BRIEF_THREAD_MISSES || !may_leave_blocks())
        mtp_cache_empty(cache);
    mtp_registry_lock();
    retire(cache);
    mtp_registry_unlock();
    mtp_gate_leave();
}

/* ---- Joining ---- */

/* One that this CPU used last is best. NULL if there is none at all. */
static struct cache *take_unowned(size_t shard)
{
    struct cache *cache = ring_first(&registry.unowned);
    if (!cache)
        return ring_take_first(&registry.known_to_pools);
    while (cache->client.shard != shard && cache != ring_last(&registry.unowned))
        cache = ring_after(&registry.unowned, cache);
    ring_remove(&registry.unowned, &cache->link);
    POKE(registry.unowned_count, registry.unowned_count - 1);
    return cache;
}

static struct cache *find_cache(size_t shard)
{
    for (size_t i = min_size(PROBES_PER_JOIN, registry.cache_count);
         i > 0 && registry.unowned_count == 0; i--)
        retire_if_dead(ring_rotate(&registry.caches));
    struct cache *cache = take_unowned(shard);
    if (cache)
        return cache;
    mtp_registry_unlock(); /* a new one takes page faults */
    if ((cache = mtp_cache_create(shard)))
        mtp_alive_init(cache);
    mtp_registry_lock();
    return cache;
}

struct cache *mtp_registry_join()
{
    if (has_exited || mtp_gate_is_forking())
        return nullptr;
    mtp_gate_enter();
    mtp_registry_lock();
    size_t shard = mtp_shard_of_cpu();
    struct cache *cache = find_cache(shard);
    if (cache) {
        cache->client.shard = shard;
        mtp_alive_take(cache);
        ring_append(&registry.caches, &cache->link);
        count_caches(1);
        mtp_cache_adopt(cache);
    }
    mtp_registry_unlock();
    mtp_gate_leave();
    return cache;
}

struct ledger mtp_registry_sum_ledgers()
{
    struct ledger sum = {PEEK(mtp_common_ledger.unmetered),
                         PEEK(mtp_common_ledger.first_level_bytes),
                         PEEK(mtp_common_ledger.large_bytes)};
    RING_EACH (struct cache, cache, &registry.caches) {
        sum.unmetered += PEEK(cache->client.ledger.unmetered);
        sum.large_bytes += PEEK(cache->client.ledger.large_bytes);
        sum.first_level_bytes += PEEK(cache->client.ledger.first_level_bytes);
    }
    return sum;
}

/* ---- In a forked child ---- */

/* The other threads' caches now look like any dead thread's, and are reaped when there is a use for
 * their blocks. A child that only calls exec pays for none of that. No other thread is inside yet,
 * and if a signal handler forked, the lock may be a lost thread's. */
void mtp_registry_orphan_others()
{
    mtp_alive_forget_other_forks();
    RING_EACH (struct cache, cache, &registry.caches) {
        mtp_alive_init(cache);
        if (!mtp_alive_is_watched() && !PEEK(cache->is_forking)) {
            mtp_cache_empty(cache);
            retire(cache);
        }
    }
}

/* Where deaths are watched, they are reaped like any other. */
void mtp_registry_retire_lost_forkers()
{
    if (mtp_alive_is_watched())
        return;
    mtp_gate_enter();
    mtp_registry_lock();
    RING_EACH (struct cache, cache, &registry.caches) {
        if (__atomic_load_n(&cache->is_forking, __ATOMIC_SEQ_CST) &&
            !mtp_alive_is_any_fork_under_way()) {
            mtp_cache_empty(cache);
            retire(cache);
        }
    }
    mtp_registry_unlock();
    mtp_gate_leave();
}

/* A lost thread may have been changing any part of its cache, so those are never used again.
 * Returns how many are left. */
static size_t keep_only_forking(struct ring *caches)
{
    size_t count = ring_mend(caches);
    RING_EACH (struct cache, cache, caches) {
        mtp_cache_mend(cache);
        if (!PEEK(cache->is_forking)) {
            fold_ledger(cache);
            ring_remove(caches, &cache->link);
            count--;
        }
    }
    return count;
}

void mtp_registry_mend()
{
    mtp_lock_recover(&registry.lock);
    mtp_budget_reset();
    registry.cache_count = 0;
    count_caches(keep_only_forking(&registry.caches));
    registry.unowned_count = keep_only_forking(&registry.unowned);
    keep_only_forking(&registry.known_to_pools);
}
