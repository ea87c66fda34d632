/* A thread whose first call comes in its last round of destructors exits without running ours. So
 * each thread holds its cache's robust mutex, `alive`, and one that can be taken marks a dead
 * owner. No thread ever touches another's TLS. */
#include "registry.h"

#include "lease.h"
#include "os.h"

#include <errno.h>

/* Caches keep their arrays and batch sizes for the next threads, up to this many. */
#define MOST_SPARES 16
/* A thread as brief as this is likely one of a series, so one spare per shard keeps its blocks. */
#define BRIEF_LIFE_MS 20
/* More than one, so that the dead are found faster than they can come. */
#define PROBES_PER_JOIN 4

/* Pops store to it, but what they store is never used. */
__extension__ struct mtpool_front mtp_closed_front = {
    .window_start = UINTPTR_MAX / 2,
    .lists = {[0 ... MTPOOL_LISTS - 1] = {.bottom = UINTPTR_MAX}},
};

/* Inline code names it only in asm, which a link-time optimiser cannot see into. */
__attribute__((used)) THREAD_LOCAL struct mtpool_front *mtpool_front_v1 = &mtp_closed_front;
static THREAD_LOCAL bool has_exited;

static pthread_key_t exit_key;
static bool has_exit_key;

static struct lock lock = LOCK_INIT(RANK_REGISTRY);
/* Guarded by the lock. An exiting thread peeks at spare_count. */
static struct ring caches = {&caches, &caches}, spares = {&spares, &spares};
static size_t cache_count, spare_count;

struct ring *mtp_registry_lock(void)
{
    mtp_lock(&lock);
    return &caches;
}

struct ring *mtp_registry_try_lock(void)
{
    return mtp_try_lock(&lock) ? &caches : NULL;
}

void mtp_registry_unlock(void)
{
    mtp_unlock(&lock);
}

static void init_alive(struct cache *cache)
{
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&cache->alive, &robust);
    pthread_mutexattr_destroy(&robust);
}

/* Only ever tried, so it has no place in the lock order. */
static bool take_alive(struct cache *cache)
{
    int error = pthread_mutex_trylock(&cache->alive);
    if (error == EOWNERDEAD)
        error = pthread_mutex_consistent(&cache->alive);
    return error == 0;
}

static void fold_ledger(struct cache *cache)
{
    struct ledger *common = NULL;
    LEDGER_ADD(common, unmetered, PEEK(cache->ledger.unmetered));
    LEDGER_ADD(common, first_level_bytes, PEEK(cache->ledger.first_level_bytes));
    cache->ledger = (struct ledger){0};
}

/* For a cache that its thread has left, with the lock held. */
static bool holds_blocks(const struct cache *cache)
{
    return cache->allowance.granted > 0 || cache->state != CACHE_IN_USE;
}

static bool may_leave_blocks(void)
{
    return PEEK(spare_count) < min_size(mtp_shard_count(), MOST_SPARES);
}

/* The caller holds the cache's `alive`, and has ended its leases. Returns whether it is kept as a
 * spare; if not, the caller discards it. */
static bool retire(struct cache *cache)
{
    pthread_mutex_unlock(&cache->alive);
    if (!may_leave_blocks() && holds_blocks(cache))
        mtp_cache_empty(cache);
    fold_ledger(cache);
    ring_remove(&cache->link);
    mtp_budget_set_threads(--cache_count);
    if (spare_count == MOST_SPARES)
        return false;
    ring_prepend(&spares, &cache->link);
    POKE(spare_count, spare_count + 1);
    return true;
}

static void discard(struct cache *cache)
{
    pthread_mutex_destroy(&cache->alive);
    mtp_cache_destroy(cache);
}

static void retire_if_dead(struct cache *cache)
{
    /* Fork must find the same caches to unlock as it locked. */
    if (!mtp_forking && take_alive(cache)) {
        mtp_lease_end_all(cache);
        mtp_cache_empty(cache);
        if (!retire(cache))
            discard(cache);
    }
}

void mtp_registry_empty_spares(void)
{
    RING_EACH (struct cache, cache, &spares) {
        if (holds_blocks(cache))
            mtp_cache_empty(cache);
    }
}

void mtp_registry_reap(void)
{
    mtp_registry_empty_spares();
    RING_EACH (struct cache, cache, &caches)
        retire_if_dead(cache);
}

static void leave(void *argument)
{
    /* glibc frees after a thread's last destructor, which leaves a value with the key; and the next
     * thread on that stack inherits it. */
    struct cache *cache = my_cache();
    if (!cache || cache != argument)
        return;
    mtpool_front_v1 = &mtp_closed_front;
    has_exited = true;
    cache->last_shard = mtp_shard_here();
    mtp_lease_end_all(cache);
    if (mtp_os_milliseconds() > cache->joined_at + BRIEF_LIFE_MS || !may_leave_blocks())
        mtp_cache_empty(cache);
    mtp_lock(&lock);
    bool kept = retire(cache);
    mtp_unlock(&lock);
    if (!kept)
        discard(cache);
}

void mtp_registry_start(void)
{
    POKE(has_exit_key, pthread_key_create(&exit_key, leave) == 0);
}

void mtp_registry_stop(void)
{
    if (__atomic_exchange_n(&has_exit_key, false, __ATOMIC_RELAXED))
        pthread_key_delete(exit_key);
}

/* One that this CPU used last is best. NULL if there is none at all. */
static struct cache *take_spare(void)
{
    size_t here = mtp_shard_here();
    struct cache *spare = ring_first(&spares);
    if (!spare)
        return NULL;
    while (spare->last_shard != here && spare != ring_last(&spares))
        spare = (void *)spare->link.next;
    ring_remove(&spare->link);
    POKE(spare_count, spare_count - 1);
    return spare;
}

static struct cache *find_cache(void)
{
    for (int i = 0; i < PROBES_PER_JOIN && spare_count == 0 && !ring_is_empty(&caches); i++) {
        struct cache *oldest = ring_first(&caches);
        ring_move(&caches, &oldest->link);
        retire_if_dead(oldest);
    }
    struct cache *cache = take_spare();
    if (cache)
        return cache;
    mtp_unlock(&lock); /* a new one takes page faults */
    if ((cache = mtp_cache_create()))
        init_alive(cache);
    mtp_lock(&lock);
    return cache;
}

struct cache *mtp_registry_join(void)
{
    if (has_exited || mtp_forking)
        return NULL;
    mtp_lock(&lock);
    struct cache *cache = find_cache();
    if (cache) {
        take_alive(cache);
        cache->joined_at = mtp_os_milliseconds();
        ring_append(&caches, &cache->link);
        mtp_budget_set_threads(++cache_count);
        mtpool_front_v1 = &cache->front;
    }
    mtp_unlock(&lock);

    /* Last, because it may call calloc, which may be the drop-in's. */
    if (cache && PEEK(has_exit_key)) {
        int saved_errno = errno;
        pthread_setspecific(exit_key, cache);
        errno = saved_errno;
    }
    return cache;
}

struct ledger mtp_registry_sum_ledgers(void)
{
    struct ledger sum = {PEEK(mtp_common_ledger.unmetered),
                         PEEK(mtp_common_ledger.first_level_bytes)};
    RING_EACH (struct cache, cache, &caches) {
        sum.unmetered += PEEK(cache->ledger.unmetered);
        sum.first_level_bytes += PEEK(cache->ledger.first_level_bytes);
    }
    return sum;
}

/* With forced malloc they guard nothing, and TSan aborts a thread that holds 64 locks. */
static bool fork_locks_caches(void)
{
    return !setting(MTPOOL_OPT_FORCE_MALLOC);
}

void mtp_registry_lock_for_fork(bool take)
{
    if (take)
        mtp_lock_for_fork(&lock, true);
    RING_EACH (struct cache, cache, &caches)
        if (fork_locks_caches())
            mtp_lock_for_fork(&cache->lock, take);

    /* The child does not inherit a robust mutex, so each side takes this thread's afresh. */
    struct cache *mine = my_cache();
    if (mine && take)
        pthread_mutex_unlock(&mine->alive);
    else if (mine)
        take_alive(mine);
    if (!take)
        mtp_lock_for_fork(&lock, false);
}

/* They now look like any dead thread's, and are reaped when there is a use for their blocks. A
 * child that only calls exec pays for none of that. */
void mtp_registry_orphan_others(void)
{
    RING_EACH (struct cache, cache, &caches) {
        if (cache != my_cache())
            init_alive(cache);
        if (!fork_locks_caches())
            cache->lock = (struct lock)LOCK_INIT(RANK_CACHE);
    }
}
