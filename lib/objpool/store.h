/* An object pool, and the three stores that can hold its objects. */
#ifndef MTP_STORE_H
#define MTP_STORE_H

#include "../base/gate.h"
#include "../cache/block.h"
#include "../pool/first_level.h"
#include "bound.h"

constexpr size_t LARGEST_IN_SPANS = 16 * KIB;

struct mtpool_objpool {
    struct mtpool_objpool_front front;
    struct leases leases;
    struct lanes *lanes; /* for the store of lanes */
    const struct store *store;
    bool is_resetting;
    bool has_samples;    /* atomic; its address names the pool to the heap profile */
    size_t record_bytes; /* of this, its bins and its lanes */
    mtpool_objpool_config config;
    struct request request; /* for one object */

    /* During a reset, what was live at its start: still to be destructed, and done with. */
    struct ring condemned, finished;

    struct link link; /* in the roll */
    size_t roll;

    struct lock lock;
    /* For the store on malloc, under that lock. */
    struct ring objects, standby;
    size_t object_count, standby_count;
    /* These three never change. */
    size_t standby_wanted;
    void *(*allocate)(struct client *client, const struct request *request);
    void (*deallocate)(struct client *client, void *block);

    struct bound bound;
    struct bucket bucket;
    struct bin condemned_bin; /* only its address is used, to tell a condemned span */
    struct bin bins[];
};

enum claim { NOT_CONDEMNED, CLAIMED, ALREADY_CLAIMED };

/* What came of asking for an object. If neither field is set, there was no memory. */
struct outcome {
    void *object;
    bool is_at_max;
};

/* All are called from outside the gate, or by the thread that has closed it. `cache` is the
 * caller's, and may be NULL. */
struct store {
    /* Whether `take` and `give` see to the bound. If not, the caller does. */
    bool keeps_bound;
    /* Sets aside and pages in config.initial objects. */
    bool (*reserve)(mtpool_objpool *pool);
    struct outcome (*take)(struct cache *cache, mtpool_objpool *pool);
    /* Aborts unless this looks like a live object of the pool. */
    void (*check)(mtpool_objpool *pool, void *object);
    void (*give)(struct cache *cache, mtpool_objpool *pool, void *object);
    size_t (*count)(mtpool_objpool *pool);

    /* Condemns every live object, and says whether there were any. Their memory stays as it is
     * until `free_condemned`, since one destructor may look at another's object. */
    bool (*condemn)(struct cache *cache, mtpool_objpool *pool);
    /* A condemned object that nobody has claimed, or NULL. */
    void *(*next)(mtpool_objpool *pool);
    enum claim (*claim)(mtpool_objpool *pool, void *object);
    /* Frees the condemned; and, if the pool is ending, all that it has in reserve. */
    void (*free_condemned)(struct cache *cache, mtpool_objpool *pool, bool ending);
};

/* A bucket of its own, with lists in the threads' caches. */
EXTERN const struct store mtp_span_store;
/* The same bucket, with lanes in place of those lists: for a bounded pool. */
EXTERN const struct store mtp_lane_store;
/* The first level: for large objects, and for forced malloc. */
EXTERN const struct store mtp_malloc_store;

/* For the stores that keep their objects in spans. */
bool mtp_spans_reserve(mtpool_objpool *pool);
size_t mtp_spans_count(mtpool_objpool *pool);
bool mtp_spans_condemn(struct cache *cache, mtpool_objpool *pool);
void *mtp_spans_next(mtpool_objpool *pool);
enum claim mtp_spans_claim(mtpool_objpool *pool, void *object);
void mtp_spans_free_condemned(struct cache *cache, mtpool_objpool *pool, bool ending);

#define ON_SPANS                                                                                   \
    .reserve = mtp_spans_reserve, .count = mtp_spans_count, .condemn = mtp_spans_condemn,          \
    .next = mtp_spans_next, .claim = mtp_spans_claim, .free_condemned = mtp_spans_free_condemned

static inline void objpool_lock(mtpool_objpool *pool)
{
    mtp_gate_enter();
    mtp_lock(&pool->lock, RANK_OBJPOOL);
}

static inline void objpool_unlock(mtpool_objpool *pool)
{
    mtp_unlock(&pool->lock, RANK_OBJPOOL);
    mtp_gate_leave();
}

#endif
