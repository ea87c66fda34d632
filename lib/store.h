/* An object pool, and the two stores that can hold its objects. */
#ifndef MTP_STORE_H
#define MTP_STORE_H

#include "block.h"
#include "lanes.h"

#define LARGEST_IN_SPANS (16 * KIB)

struct mtpool_objpool {
    struct mtpool_objpool_front front;
    /* What its lists are marked with. Inline code looks for the pool's address, so a pool with
     * callbacks uses another. NULL if it never has lists. */
    const void *tag;
    const struct store *store;
    mtpool_objpool_config config;
    struct request request; /* for one object */
    bool clearing;
    struct lanes *lanes; /* if it is bounded, and could otherwise have lists */

    /* During a reset, what was live at its start: still to be destructed, and done with. */
    struct ring condemned, finished;

    /* For the store on malloc, under the lock of the first bin's shard. */
    struct ring objects, standby;
    size_t object_count, standby_count;

    struct bound bound;
    struct bucket bucket;
    struct bin morgue; /* the bin of condemned spans */
    struct bin bins[];
};

enum fate { NOT_CONDEMNED, CLAIMED, ALREADY_CLAIMED };

/* `cache` may be NULL in every call. */
struct store {
    /* Sets aside and pages in config.initial objects. */
    bool (*reserve)(mtpool_objpool *pool);
    void *(*take)(mtpool_objpool *pool, struct cache *cache);
    /* Aborts unless this looks like a live object of the pool. */
    void (*check)(mtpool_objpool *pool, void *object);
    void (*give)(mtpool_objpool *pool, struct cache *cache, void *object);
    size_t (*count)(const mtpool_objpool *pool);

    /* Condemns every live object, and says whether there were any. Their memory stays as it is
     * until `bury`, since one destructor may look at another's object. */
    bool (*condemn)(mtpool_objpool *pool, bool to_visit);
    /* A condemned object that nobody has claimed, or NULL. */
    void *(*next)(mtpool_objpool *pool);
    enum fate (*claim)(mtpool_objpool *pool, void *object);
    /* Frees the condemned; and, if the pool is ending, all that it has in reserve. */
    void (*bury)(mtpool_objpool *pool, bool ending);
};

/* A bucket of its own, with lists in the threads' caches. */
EXTERN const struct store mtp_span_store;
/* The first level: for large objects, and for forced malloc. */
EXTERN const struct store mtp_malloc_store;

#endif
