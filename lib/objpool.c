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
    return pool->bound.max != 0;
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
    bool cached = in_spans && !setting(MTPOOL_OPT_DEBUG), has_lanes = cached && config->max != 0;
    bool inline_will_do = !config->construct && !config->destruct;
    /* Choosing among bins asks for the CPU, which on some targets is a system call. */
    bool spread = cached && !(has_lanes && config->initial != 0);
    size_t bin_count = spread ? min_size(mtp_shard_count(), MOST_BINS) : 1;

    mtpool_objpool *pool = beneath()->malloc(sizeof *pool + bin_count * sizeof *pool->bins +
                                             (has_lanes ? mtp_lanes_bytes(size, config->max) : 0));
    if (!pool)
        return NULL;
    pool->front.list = FIRST_OBJPOOL_LIST;
    pool->tag = !cached || has_lanes ? NULL : inline_will_do ? (void *)pool : &pool->tag;
    pool->store = in_spans ? &mtp_span_store : &mtp_malloc_store;
    pool->config = *config;
    pool->request = (struct request){.size = config->size, .alignment = alignment};
    pool->clearing = false;
    pool->lanes = NULL;
    pool->bound = (struct bound){.max = config->max};
    pool->object_count = pool->standby_count = 0;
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
    if (has_lanes)
        pool->lanes = mtp_lanes_open(pool->bins + bin_count, &pool->bucket, &pool->bound);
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

/* Holds no place when it fails, for the handler may throw. Returns the pool itself at `max`. */
static void *attempt_take(void *argument)
{
    mtpool_objpool *pool = argument;
    if (pool->lanes) {
        bool at_max;
        mtp_block_tick();
        void *object = mtp_lanes_take(pool->lanes, &at_max);
        return at_max ? pool : object;
    }
    if (is_bounded(pool) && !bound_take(&pool->bound, 1, 1))
        return pool;
    void *object = pool->store->take(pool, cache_for(pool));
    if (unlikely(!object))
        bound_leave(&pool->bound, 1);
    return object;
}

static void give(mtpool_objpool *pool, void *object)
{
    if (pool->lanes) {
        mtp_lanes_give(pool->lanes, object);
    } else {
        pool->store->give(pool, cache_for(pool), object);
        bound_leave(&pool->bound, 1);
    }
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

ALWAYS_INLINE bool pop(const mtpool_objpool *pool, void **object)
{
    if (pool->lanes)
        return lanes_pop(pool->lanes, object);
    struct mtpool_front *front = my_front();
    size_t list = list_of(pool, front);
    return list != 0 && list_pop(front, list, object);
}

ALWAYS_INLINE bool push(const mtpool_objpool *pool, void *object)
{
    if (pool->lanes)
        return lanes_push(pool->lanes, object);
    struct mtpool_front *front = my_front();
    return list_push(front, list_of(pool, front), object);
}

NOINLINE static void *construct(mtpool_objpool *pool, void *object)
{
    if (!object || !pool->config.construct || pool->config.construct(object, pool->config.context))
        return object;
    give(pool, object);
    return NULL;
}

void *(mtpool_objpool_alloc)(mtpool_objpool *pool)
{
    void *object;
    if (unlikely(!pop(pool, &object)))
        return construct(pool, take_slowly(pool));
    return pool->config.construct ? construct(pool, object) : object;
}

/* False if the object is not one that a reset has condemned. */
static bool finish_condemned(mtpool_objpool *pool, void *object, bool destruct)
{
    enum fate fate = pool->store->claim(pool, object);
    if (fate == CLAIMED) {
        bound_leave(&pool->bound, 1);
        if (destruct)
            pool->config.destruct(object, pool->config.context);
    }
    return fate != NOT_CONDEMNED;
}

NOINLINE static void free_object(mtpool_objpool *pool, void *object, bool destruct)
{
    if (!object || (unlikely(pool->clearing) && finish_condemned(pool, object, destruct)))
        return;
    /* A destructor must not run on what is not a live object. A push has its own check. */
    if (destruct) {
        pool->store->check(pool, object);
        pool->config.destruct(object, pool->config.context);
    }
    if (!push(pool, object)) {
        pool->store->check(pool, object);
        give(pool, object);
    }
}

void(mtpool_objpool_free)(mtpool_objpool *pool, void *object)
{
    bool destruct = pool->config.destruct != NULL;
    if (destruct || unlikely(!object || pool->clearing || !push(pool, object)))
        free_object(pool, object, destruct);
}

void mtpool_objpool_discard(mtpool_objpool *pool, void *object)
{
    free_object(pool, object, false);
}

size_t mtpool_objpool_count(const mtpool_objpool *pool)
{
    if (pool->lanes)
        return mtp_lanes_live_objects(pool->lanes);
    return is_bounded(pool) ? PEEK(pool->bound.taken) : pool->store->count(pool);
}

/* ---- Reset ---- */

static bool condemn(mtpool_objpool *pool, bool to_visit)
{
    if (pool->lanes)
        mtp_lanes_empty(pool->lanes);
    return pool->store->condemn(pool, to_visit);
}

static void clear(mtpool_objpool *pool, bool ending)
{
    bool to_visit = pool->config.destruct != NULL;
    pool->clearing = true;
    /* Again and again, for destructors may allocate. */
    while (condemn(pool, to_visit) && to_visit)
        for (void *object; (object = pool->store->next(pool));)
            finish_condemned(pool, object, true);
    pool->store->bury(pool, ending);
    POKE(pool->bound.taken, 0);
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
    if (pool->lanes)
        mtp_lanes_close(pool->lanes);
    mtp_first_level_put(pool);
}
