/* A thread's cache: its free lists, refilled from the pool and flushed to it in batches. */
#ifndef MTP_CACHE_H
#define MTP_CACHE_H

#include "budget.h"
#include "meta.h"
#include "pool.h"

/* What the library keeps about a list, beside its part of the front. An open list holds up to two
 * batches; one that is not open is closed, and empty.
 *
 *   2 * batch <= room, while it is open */
struct list {
    struct bucket *bucket;
    void **slots;
    uint16_t room;   /* in `slots` */
    uint16_t batch;  /* kept while closed, as the size to open at */
    uint16_t seized; /* slots at the bottom that another thread has emptied */
    bool open;
    bool fixed; /* the batch came from a setting, and says nothing of demand */
    struct demand demand;
};

enum cache_state {
    CACHE_IN_USE,
    CACHE_CLOSED,   /* by another thread; the owner empties it when it next calls */
    CACHE_SEIZED,   /* and emptied, too, but for one block that a call in flight may leave */
    CACHE_STRIPPED, /* and its long arrays released */
};

/* The lock guards all but the owner's inline pop and push, and the ledger. */
struct cache {
    _Alignas(META_PAGE) struct ring link; /* in the registry, under its lock */
    struct ledger ledger;
    struct lock lock;
    struct allowance allowance;
    uint64_t active_at;     /* when the owner last took the lock; a reclaim peeks at it */
    enum cache_state state; /* a reclaim peeks at this too */
    uint64_t watched_at;
    unsigned unlisted_calls;

    /* The registry's. */
    pthread_mutex_t alive;
    uint64_t joined_at;
    size_t last_shard;

    /* A processor confuses loads with stores at the same offset in another page. So this lies past
     * the first blocks of a span, and short of where a thread's stack begins. */
    _Alignas(META_PAGE / 4) struct mtpool_front front;
    struct list lists[MTPOOL_LISTS];
};

EXTERN uint64_t mtp_key;

static inline uint64_t free_mark(const void *block)
{
    return mtp_key ^ (uintptr_t)block;
}

static inline struct ledger *ledger_of(struct cache *cache)
{
    return cache ? &cache->ledger : NULL;
}

/* The inline paths, for a list of any number. */
ALWAYS_INLINE bool list_pop(struct mtpool_front *front, size_t number, void **block)
{
    return mtpool_inline_pop(mtpool_inline_list(front, number), block, true);
}

ALWAYS_INLINE bool list_push(struct mtpool_front *front, size_t number, void *block)
{
    return mtpool_inline_push(front, mtpool_inline_list(front, number), block, false);
}

void mtp_cache_start(void);
struct cache *mtp_cache_create(void);
/* It must be empty. */
void mtp_cache_destroy(struct cache *cache);

/* ---- For the owner. These take the lock. ---- */

/* Both fail if the list cannot be opened, and the first also if the pool has nothing. Neither
 * touches the block. */
void *mtp_cache_alloc(struct cache *cache, size_t number);
bool mtp_cache_free(struct cache *cache, size_t number, void *block);

/* Flushes every list. */
void mtp_cache_empty(struct cache *cache);

/* ---- For any thread, with the lock held ---- */

size_t mtp_cache_count(const struct cache *cache, size_t number);
/* The two steps of a reclaim. */
void mtp_cache_close(struct cache *cache);
void mtp_cache_seize(struct cache *cache);
/* For a cache that has been seized. */
void mtp_cache_strip(struct cache *cache);
/* Closes one list, on which no pop or push may be in flight. Its blocks are flushed, or else just
 * forgotten. */
void mtp_cache_shut(struct cache *cache, size_t number, bool flush);

#endif
