/* A thread's cache: its free lists, refilled from the pool and flushed to it in batches. */
#ifndef MTP_CACHE_H
#define MTP_CACHE_H

#include "../base/meta.h"
#include "budget.h"
#include "list.h"
#include "shelf.h"

enum cache_state {
    CACHE_IN_USE,
    CACHE_WATCHED, /* its ends are closed, only so that the owner shows which lists it uses */
    CACHE_CLOSED,  /* by another thread; the owner empties it when it next calls */
    CACHE_SEIZED,  /* and drained, too, but for one block that a call in flight may leave */
};

/* Its lock is a latch. That guards all but the owner's inline pop and push, the client, and the
 * registry's part. */
struct cache {
    alignas(META_PAGE) struct link link; /* in the registry */
    struct client client;
    struct latch latch;
    enum cache_state state;
    struct grant grant;
    struct ring open_lists;
    struct shelf shelf;
    struct list *in_hand;  /* the one that the holder of the lock is changing */
    size_t running_leases; /* see lease.h */

    /* For the owner alone. */
    size_t misses;             /* since its thread began */
    size_t denials;            /* of any room to a closed list */
    enum supply supply;        /* the worst since it last reclaimed */
    size_t refusals;           /* times that it has found the budget exhausted */
    size_t shelf_pause;        /* how many more runs go past the shelf */
    size_t spare_lease_number; /* a free number, plus 1; or 0 */
    struct mtpool_front *closed_front;
    struct list *lists[BUCKETS]; /* made on first use */

    /* Under the registry's lock. */
    struct link victim_link; /* during a reclaim */
    pthread_mutex_t alive;
    bool is_forking;   /* atomic: its thread is in fork, and so may live on in a child */
    size_t watched_in; /* the round of looks for idle caches */

    /* A processor confuses loads with stores at the same offset in another page. So this lies past
     * the first blocks of a span, and short of where a thread's stack begins. */
    char clearance[CACHE_LINE];
    alignas(CACHE_LINE) struct mtpool_front front;
};
static_assert(sizeof(struct cache) == META_PAGE, "a thread costs one page");

/* What inline code uses: this thread's lists, or lists that are all closed. Those send every call
 * to the library, before a thread has a cache and while lists are hidden. */
MTPOOL_API extern THREAD_LOCAL struct mtpool_front *mtpool_front_v2;
/* NULL if this thread has none. */
EXTERN THREAD_LOCAL struct cache *mtp_my_cache;

ALWAYS_INLINE struct mtpool_front *my_front()
{
#if MTPOOL_HAS_INLINE
    return mtpool_inline_front();
#else
    return mtpool_front_v2;
#endif
}

static inline struct client *client_of(struct cache *cache)
{
    return cache ? &cache->client : nullptr;
}

static inline void cache_lock(struct cache *cache)
{
    latch_take(&cache->latch);
    mtp_note_taken(RANK_CACHE);
}

static inline bool cache_try_lock(struct cache *cache)
{
    if (!latch_try(&cache->latch))
        return false;
    mtp_note_taken(RANK_CACHE);
    return true;
}

static inline void cache_unlock(struct cache *cache)
{
    IN_THIS_ORDER();
    cache->in_hand = nullptr;
    mtp_note_dropped(RANK_CACHE);
    latch_drop(&cache->latch);
}

/* So that a forked child knows which list may be half changed. */
static inline void cache_take_in_hand(struct cache *cache, struct list *list)
{
    IN_THIS_ORDER();
    cache->in_hand = list;
    IN_THIS_ORDER();
}

/* Atomic. Unless caches have lists, no list ever opens; that is fixed before any cache is made.
 * While lists are hidden, inline code sees only closed ones, from each thread's next miss on. */
EXTERN bool mtp_caches_have_lists, mtp_lists_are_hidden;

struct cache *mtp_cache_create(size_t shard);
/* For a cache that is empty, and that no thread owns. The second does the first, too. */
void mtp_cache_free_lists(struct cache *cache);
void mtp_cache_destroy(struct cache *cache);

/* ---- For the owner ---- */

/* Makes it this thread's; or with NULL, leaves the thread without one. */
void mtp_cache_adopt(struct cache *cache);
struct mtpool_front *mtp_cache_closed_front(struct cache *cache);

static inline void cache_show_front(struct cache *cache)
{
    mtpool_front_v2 =
        unlikely(PEEK(mtp_lists_are_hidden)) ? mtp_cache_closed_front(cache) : &cache->front;
}

/* With the lock held, for a cache that another thread has closed: makes it fit for use again. */
void mtp_cache_resume(struct cache *cache);
/* Flushes every list. From inside or outside the gate, and with NULL it does nothing. */
void mtp_cache_empty(struct cache *cache);

/* In a forked child whose pool and budget have been mended. It empties the cache, unless that is
 * whole and its thread may be running. */
void mtp_cache_mend(struct cache *cache);

/* ---- For any thread, with the lock held ---- */

/* Closes the ends of every list, and leaves it in this state. */
void mtp_cache_close(struct cache *cache, enum cache_state state);
void mtp_cache_close_shelf(struct cache *cache);
/* Step 3 of reclaim.c: takes the blocks of a cache that has been closed and fenced. */
void mtp_cache_seize(struct cache *cache);

enum leftovers { FLUSH_THEM, FORGET_THEM };
/* Closes one list, on which no pop or push may be in flight. */
void mtp_cache_close_list(struct cache *cache, struct list *list, enum leftovers leftovers);
bool mtp_cache_holds(const struct cache *cache, const struct bucket *bucket, const void *block);

#endif
