/* The entry points for object pools: the bound, the callbacks and the reset, over either store. */
#include "lease.h"
#include "oom.h"
#include "process.h"
#include "store.h"

#include <errno.h>

/* Enough to spread a busy pool over several locks, and few enough to keep a small one small. */
#define MOST_BINS 8

static bool is_bounded(const mtpool_objpool *pool)
{
    return pool->config.max != 0;
}

static bool is_valid(const mtpool_objpool_config *config)
{
    return config && !is_impossible(config->size | config->alignment) &&
           (config->alignment == 0 || is_power_of_two(config->alignment)) &&
           (config->max == 0 || config->initial <= config->max);
}

/* The same alignment as a plain block of this size would have, or more. */
static size_t alignment_for(const mtpool_objpool_config *config)
{
    bool large =
        config->size > MTPOOL_SMALL_BYTES || mtpool_inline_aligned_bytes(8, config->size) % 16 == 0;
    return max_size(config->alignment, large ? MALLOC_ALIGNMENT : 8);
}

static size_t size_for(const mtpool_objpool_config *config)
{
    return mtpool_inline_aligned_bytes(alignment_for(config), config->size);
}

static void *attempt_create(void *argument)
{
    const mtpool_objpool_config *config = argument;
    size_t alignment = alignment_for(config), size = size_for(config);
    bool in_spans = size <= LARGEST_IN_SPANS && !setting(MTPOOL_OPT_FORCE_MALLOC);
    /* A pool that is bounded and preallocated has no lists: an object in another thread's cache
     * would have to be fetched, with a system call, or else be made up for by growing. */
    bool cached =
        in_spans && (config->max == 0 || config->initial == 0) && !setting(MTPOOL_OPT_DEBUG);
    bool inline_will_do = config->max == 0 && !config->construct && !config->destruct;
    size_t bin_count = cached ? min_size(mtp_shard_count(), MOST_BINS) : 1;

    mtpool_objpool *pool = beneath()->malloc(sizeof *pool + bin_count * sizeof *pool->bins);
    if (!pool)
        return NULL;
    pool->front.list = FIRST_OBJPOOL_LIST;
    pool->tag = !cached ? NULL : inline_will_do ? (void *)pool : &pool->tag;
    pool->store = in_spans ? &mtp_span_store : &mtp_malloc_store;
    pool->config = *config;
    pool->request = (struct request){.size = config->size, .alignment = alignment};
    pool->clearing = false;
    pool->live = pool->object_count = pool->standby_count = 0;
    ring_init(&pool->condemned);
    ring_init(&pool->finished);
    ring_init(&pool->objects);
    ring_init(&pool->standby);
    mtp_pool_init_bucket(&pool->bucket, min_size(size, LARGEST_IN_SPANS), pool->bins, bin_count,
                         mtp_shard_here());
    if (!pool->store->reserve(pool)) {
        mtpool_objpool_destroy(pool);
        return NULL;
    }
    return pool;
}

mtpool_objpool *mtpool_objpool_create(const mtpool_objpool_config *config)
{
    if (!is_valid(config)) {
        errno = EINVAL;
        return NULL;
    }
    enter_library();
    size_t bytes = mtpool_inline_bytes(0, config->initial, size_for(config));
    if (is_impossible(bytes) || limit_is_below(bytes))
        return mtp_oom_fail();
    mtpool_objpool_config copy = *config;
    mtpool_objpool *pool = attempt_create(&copy);
    return pool ? pool
                : mtp_oom_retry(attempt_create, &copy, max_size(bytes, sizeof *pool), WITH_HANDLER);
}

/* ---- Objects ---- */

/* A pool without lists has no use for a cache, and making one might take a system call. */
static struct cache *cache_for(const mtpool_objpool *pool)
{
    return pool->tag ? enter_library() : my_cache();
}

static bool take_place(mtpool_objpool *pool)
{
    size_t live = PEEK(pool->live);
    do {
        if (live >= pool->config.max)
            return false;
    } while (!__atomic_compare_exchange_n(&pool->live, &live, live + 1, true, __ATOMIC_ACQUIRE,
                                          __ATOMIC_RELAXED));
    return true;
}

/* Only after the object is back, so that a store without lists never needs more than `max`. */
static void leave_place(mtpool_objpool *pool)
{
    if (is_bounded(pool))
        __atomic_fetch_sub(&pool->live, 1, __ATOMIC_RELEASE);
}

/* Holds no place when it fails, for the handler may throw. Returns the pool itself at `max`. */
static void *attempt_take(void *argument)
{
    mtpool_objpool *pool = argument;
    if (is_bounded(pool) && !take_place(pool))
        return pool;
    void *object = pool->store->take(pool, cache_for(pool));
    if (unlikely(!object))
        leave_place(pool);
    return object;
}

static void give(mtpool_objpool *pool, void *object)
{
    pool->store->give(pool, cache_for(pool), object);
    leave_place(pool);
}

NOINLINE static void *take_slowly(mtpool_objpool *pool)
{
    void *object = attempt_take(pool);
    if (unlikely(!object))
        object = mtp_oom_retry(attempt_take, pool, pool->config.size, WITH_HANDLER);
    if (object != pool)
        return object;
    errno = EAGAIN;
    return NULL;
}

/* The pool's list in this thread's cache, or 0. */
ALWAYS_INLINE size_t list_of(const mtpool_objpool *pool, const struct mtpool_front *front)
{
    size_t list = PEEK(pool->front.list);
    return pool->tag && PEEK(front->serves[list]) == pool->tag ? list : 0;
}

void *(mtpool_objpool_alloc)(mtpool_objpool *pool)
{
    struct mtpool_front *front = my_front();
    size_t list = list_of(pool, front);
    void *object;
    if (list == 0 || is_bounded(pool) || !list_pop(front, list, &object))
        object = take_slowly(pool);
    if (object && pool->config.construct && !pool->config.construct(object, pool->config.context)) {
        give(pool, object);
        return NULL;
    }
    return object;
}

/* False if the object is not one that a reset has condemned. */
static bool finish_condemned(mtpool_objpool *pool, void *object, bool destruct)
{
    enum fate fate = pool->store->claim(pool, object);
    if (fate == CLAIMED) {
        leave_place(pool);
        if (destruct)
            pool->config.destruct(object, pool->config.context);
    }
    return fate != NOT_CONDEMNED;
}

static void free_object(mtpool_objpool *pool, void *object, bool destruct)
{
    if (!object || (unlikely(pool->clearing) && finish_condemned(pool, object, destruct)))
        return;
    /* A destructor must not run on what is not a live object. A push has its own check. */
    if (destruct) {
        pool->store->check(pool, object);
        pool->config.destruct(object, pool->config.context);
    }
    struct mtpool_front *front = my_front();
    if (list_push(front, list_of(pool, front), object)) {
        leave_place(pool);
    } else {
        pool->store->check(pool, object);
        give(pool, object);
    }
}

void(mtpool_objpool_free)(mtpool_objpool *pool, void *object)
{
    free_object(pool, object, pool->config.destruct != NULL);
}

void mtpool_objpool_discard(mtpool_objpool *pool, void *object)
{
    free_object(pool, object, false);
}

size_t mtpool_objpool_count(const mtpool_objpool *pool)
{
    return is_bounded(pool) ? PEEK(pool->live) : pool->store->count(pool);
}

/* ---- Reset ---- */

static void clear(mtpool_objpool *pool, bool ending)
{
    bool to_visit = pool->config.destruct != NULL;
    pool->clearing = true;
    /* Again and again, for destructors may allocate. */
    while (pool->store->condemn(pool, to_visit) && to_visit)
        for (void *object; (object = pool->store->next(pool));)
            finish_condemned(pool, object, true);
    pool->store->bury(pool, ending);
    POKE(pool->live, 0);
    pool->clearing = false;
}

void mtpool_objpool_reset(mtpool_objpool *pool)
{
    clear(pool, false);
}

void mtpool_objpool_destroy(mtpool_objpool *pool)
{
    if (!pool)
        return;
    clear(pool, true);
    mtp_first_level_put(pool);
}
