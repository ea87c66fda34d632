/* The set of caches: a thread gets one at its first call, and gives it up as it exits. */
#ifndef MTP_REGISTRY_H
#define MTP_REGISTRY_H

#include "cache.h"

/* Points at mtp_closed_front while the thread has no cache. */
MTPOOL_API extern THREAD_LOCAL struct mtpool_front *mtpool_front_v1;
EXTERN struct mtpool_front mtp_closed_front;

ALWAYS_INLINE struct mtpool_front *my_front(void)
{
#if MTPOOL_HAS_INLINE
    return mtpool_inline_front();
#else
    return mtpool_front_v1;
#endif
}

/* NULL if this thread has none. */
ALWAYS_INLINE struct cache *my_cache(void)
{
    struct mtpool_front *front = my_front();
    if (unlikely(front == &mtp_closed_front))
        return NULL;
    struct cache *cache = (struct cache *)((uintptr_t)front - offsetof(struct cache, front));
    if (!cache) /* saves callers a second test */
        __builtin_unreachable();
    return cache;
}

static inline void empty_my_cache(void)
{
    struct cache *cache = my_cache();
    if (cache)
        mtp_cache_empty(cache);
}

void mtp_registry_start(void);
/* For a static library in a plugin that is being unloaded: no thread's exit calls it again. */
void mtp_registry_stop(void);
/* Gives this thread a cache. NULL if it has exited, or there is no memory: it then goes straight to
 * the pool. */
struct cache *mtp_registry_join(void);

/* Both return the ring of caches. The second gives NULL instead of waiting. */
struct ring *mtp_registry_lock(void);
struct ring *mtp_registry_try_lock(void);
void mtp_registry_unlock(void);
/* With the lock held: flushes what short-lived threads left for their successors. */
void mtp_registry_empty_spares(void);
/* With the lock held: does that, and retires every cache whose thread died without giving it up.
 * Whoever counts or needs cached blocks does this first, so none of an exited thread's are seen. */
void mtp_registry_reap(void);
/* With the lock held: the sum of all threads' ledgers, past and present. */
struct ledger mtp_registry_sum_ledgers(void);

void mtp_registry_lock_for_fork(bool take);
/* In the child, before the locks are dropped. */
void mtp_registry_orphan_others(void);

#endif
