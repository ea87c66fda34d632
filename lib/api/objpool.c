/* The entry points for object pools: the bound, the callbacks and the reset, over any store. */
#include "../cache/alive.h"
#include "../objpool/lanes.h"
#include "../objpool/roll.h"
#include "../observe/profile.h"
#include "oom.h"
#include "process.h"
#include "route.h"

#include <errno.h>

/* ---- Creating ---- */

static bool is_valid_config(const mtpool_objpool_config *config)
{
    return config && !is_impossible(config->size | config->alignment) &&
           (config->alignment == 0 || is_power_of_two(config->alignment)) &&
           (config->max == 0 || config->initial <= config->max);
}

/* The same alignment as a plain block of this size would have, or more. */
static size_t object_alignment(const mtpool_objpool_config *config)
{
    bool large =
        config->size > MTPOOL_SMALL_BYTES || mtpool_inline_aligned_bytes(8, config->size) % 16 == 0;
    return max_size(config->alignment, large ? MALLOC_ALIGNMENT : 8);
}

static size_t object_size(const mtpool_objpool_config *config)
{
    return mtpool_inline_aligned_bytes(object_alignment(config), config->size);
}

static const struct store *store_for(const mtpool_objpool_config *config)
{
    if (object_size(config) > LARGEST_IN_SPANS || setting(MTPOOL_OPT_FORCE_MALLOC))
        return &mtp_malloc_store;
    if (is_debugging())
        return &mtp_debug_store;
    return config->max != 0 ? &mtp_lane_store : &mtp_span_store;
}

/* Choosing among bins asks for the CPU, which on some targets is a system call; and a bounded pool
 * with its objects reserved promises to make none. */
static size_t bins_for(const mtpool_objpool_config *config)
{
    if (config->max != 0 && config->initial != 0)
        return 1;
    return (size_t)1 << log2_up(min_size(mtp_shard_forecast(), OBJPOOL_BINS));
}

/* A leak checker has to see the record, since the objects are reached through it. */
static mtpool_objpool *alloc_record(size_t bytes)
{
    if (setting(MTPOOL_OPT_FORCE_MALLOC))
        return mtp_first_level_get(&(struct request){.size = bytes, .alignment = 1});
    mtp_gate_enter();
    mtpool_objpool *pool = mtp_meta_alloc(client_shard(client_of(mtp_my_cache)), bytes);
    mtp_gate_leave();
    return pool;
}

static void free_record(mtpool_objpool *pool)
{
    mtp_gate_enter();
    mtp_roll_remove(pool);
    if (!setting(MTPOOL_OPT_FORCE_MALLOC))
        mtp_meta_free(pool, pool->record_bytes);
    mtp_gate_leave();
    if (setting(MTPOOL_OPT_FORCE_MALLOC))
        mtp_first_level_put(pool);
}

struct creation {
    const mtpool_objpool_config *config;
    mtpool_objpool *pool;
};

static bool attempt_creation(void *job)
{
    struct creation *creation = job;
    const mtpool_objpool_config *config = creation->config;
    const struct store *store = store_for(config);
    size_t size = min_size(object_size(config), LARGEST_IN_SPANS), bin_count = bins_for(config);
    bool has_lanes = store == &mtp_lane_store, has_lists = store == &mtp_span_store;
    struct lanes plan = has_lanes ? mtp_lanes_plan(size, config->max) : (struct lanes){};

    size_t head = sizeof(mtpool_objpool) + bin_count * sizeof(struct bin);
    size_t bytes = head + (has_lanes ? mtp_lanes_bytes(&plan) : 0);
    mtpool_objpool *pool = alloc_record(bytes);
    if (!pool)
        return false;
    memset(pool, 0, head);
    pool->record_bytes = bytes;
    pool->leases =
        has_lists ? mtp_lease_begin(mtp_my_cache) : (struct leases){.number = NO_LEASE_NUMBER};
    pool->front.lease =
        config->construct || config->destruct ? NO_LEASE_NUMBER : pool->leases.number;
    pool->store = store;
    pool->config = *config;
    pool->request = (struct request){.size = config->size, .alignment = object_alignment(config)};
    pool->bound.max = config->max;
    pool->bucket = mtp_bucket_for(size, span_style());
    pool->standby_wanted = lists_may_open() ? config->initial : 0; /* a tool must see every free */
    pool->allocate = is_debugging() ? mtp_debug_malloc : mtp_first_level_alloc;
    pool->deallocate = is_debugging() ? mtp_debug_free : mtp_first_level_free;
    pool->bucket.marks_all = has_lanes || (has_lists && config->destruct);
    pool->bucket.bins = pool->bins;
    pool->bucket.bin_count = (uint32_t)bin_count;
    if (has_lanes) {
        pool->lanes = (void *)(pool->bins + bin_count);
        *pool->lanes = plan;
    }
    mtp_gate_enter();
    mtp_roll_add(pool, client_shard(client_of(mtp_my_cache)));
    mtp_gate_leave();
    if (!store->reserve(pool)) {
        mtpool_objpool_destroy(pool);
        return false;
    }
    creation->pool = pool;
    return true;
}

mtpool_objpool *mtpool_objpool_create(const mtpool_objpool_config *config)
{
    if (!is_valid_config(config)) {
        errno = EINVAL;
        return nullptr;
    }
    enter_library();
    if (store_for(config) == &mtp_malloc_store)
        find_first_level();
    size_t bytes = mtpool_inline_bytes(0, config->initial, object_size(config));
    if (is_impossible(bytes) || limit_is_below(bytes))
        return mtp_oom_fail();
    struct creation creation = {config, nullptr};
    if (!attempt_creation(&creation))
        mtp_oom_retry(attempt_creation, &creation, max_size(bytes, sizeof(mtpool_objpool)),
                      WITH_HANDLER);
    if (creation.pool)
        mark_as_written(&creation.pool->front, sizeof creation.pool->front);
    return creation.pool;
}

/* ---- Objects ---- */

static bool counts_places_here(const mtpool_objpool *pool)
{
    return pool->bound.max != 0 && !pool->store->keeps_bound;
}

/* A pool with lanes has no use for a cache, and making one might take a system call. */
static void enter_for_pool(const mtpool_objpool *pool)
{
    if (!pool->lanes)
        enter_library();
}

struct taking {
    mtpool_objpool *pool;
    struct outcome outcome;
};

/* Holds no place when it fails, for the handler may throw. */
static bool attempt_taking(void *job)
{
    struct taking *taking = job;
    mtpool_objpool *pool = taking->pool;
    if (counts_places_here(pool) && !bound_take(&pool->bound, 1, 1)) {
        taking->outcome.is_at_max = true;
        return true;
    }
    taking->outcome = pool->store->take(mtp_my_cache, pool);
    if (counts_places_here(pool) && !taking->outcome.object)
        bound_leave(&pool->bound, 1);
    return taking->outcome.object || taking->outcome.is_at_max;
}

NOINLINE static void *take_object(mtpool_objpool *pool)
{
    struct taking taking = {.pool = pool};
    enter_for_pool(pool);
    if (unlikely(!attempt_taking(&taking)))
        mtp_oom_retry(attempt_taking, &taking, pool->config.size, WITH_HANDLER);
    if (!pool->lanes || pool->bucket.spans_kept == 0) /* a reserve promises no system calls */
        keep_background_running(nullptr);
    if (taking.outcome.is_at_max)
        errno = EAGAIN;
    return taking.outcome.object;
}

static void give_object(mtpool_objpool *pool, void *object)
{
    enter_for_pool(pool);
    pool->store->give(mtp_my_cache, pool, object);
    if (counts_places_here(pool))
        bound_leave(&pool->bound, 1);
}

/* The pop and the push that inline code cannot do: for a pool with lanes or callbacks, and while
 * profiling. A child may have to mend the lanes, so during a fork they are reached only through the
 * gate. */
ALWAYS_INLINE bool pop_object(const mtpool_objpool *pool, void **object)
{
    if (pool->lanes)
        return !mtp_alive_is_any_fork_under_way() && lanes_pop(pool->lanes, object);
    struct cache *cache = mtp_my_cache;
    struct mtpool_list *list;
    return cache && mtpool_inline_find_lease(&cache->front, pool->leases.number, &list) &&
           mtpool_inline_pop(list, object, false);
}

ALWAYS_INLINE bool push_object(const mtpool_objpool *pool, void *object)
{
    if (pool->lanes)
        return !mtp_alive_is_any_fork_under_way() && lanes_push(pool->lanes, object);
    struct cache *cache = mtp_my_cache;
    struct mtpool_list *list;
    return cache && mtpool_inline_find_lease(&cache->front, pool->leases.number, &list) &&
           mtpool_inline_push(&cache->front, list, object, false);
}

NOINLINE static void *finish_object(mtpool_objpool *pool, void *object, const void *caller)
{
    if (object && pool->config.construct && !pool->config.construct(object, pool->config.context)) {
        give_object(pool, object);
        return nullptr;
    }
    return profile_alloc(object, pool->config.size, (struct origin){caller, &pool->has_samples});
}

void *(mtpool_objpool_alloc)(mtpool_objpool * pool)
{
    void *object = nullptr;
    if (unlikely(!pop_object(pool, &object)))
        return finish_object(pool, take_object(pool), CALLER);
    return pool->config.construct || is_profiling() ? finish_object(pool, object, CALLER) : object;
}

/* False if the object is not one that a reset has condemned. */
static bool finish_condemned(mtpool_objpool *pool, void *object, bool destruct)
{
    enum claim claim = pool->store->claim(pool, object);
    if (claim == CLAIMED) {
        bound_leave(&pool->bound, 1);
        if (destruct)
            pool->config.destruct(object, pool->config.context);
    }
    return claim != NOT_CONDEMNED;
}

NOINLINE static void free_object(mtpool_objpool *pool, void *object, bool destruct)
{
    if (!object || (unlikely(pool->is_resetting) && finish_condemned(pool, object, destruct)))
        return;
    /* A destructor must not run on what is not a live object. A push has its own check. */
    if (destruct) {
        pool->store->check(pool, object);
        pool->config.destruct(object, pool->config.context);
    }
    profile_free(object);
    if (!push_object(pool, object)) {
        pool->store->check(pool, object);
        give_object(pool, object);
    }
}

void(mtpool_objpool_free)(mtpool_objpool *pool, void *object)
{
    bool destruct = pool->config.destruct != nullptr;
    if (destruct ||
        unlikely(!object || pool->is_resetting || is_profiling() || !push_object(pool, object)))
        free_object(pool, object, destruct);
}

void mtpool_objpool_discard(mtpool_objpool *pool, void *object)
{
    free_object(pool, object, false);
}

size_t mtpool_objpool_count(const mtpool_objpool *pool)
{
    /* Counting takes the pool's locks. */
    return pool->store->count((mtpool_objpool *)(uintptr_t)pool);
}

/* ---- Reset ---- */

static void clear_pool(mtpool_objpool *pool, bool ending)
{
    pool->is_resetting = true;
    /* Again and again, for destructors may allocate. */
    while (pool->store->condemn(mtp_my_cache, pool) && pool->config.destruct)
        for (void *object; (object = pool->store->next(pool));)
            finish_condemned(pool, object, true);
    if (__atomic_exchange_n(&pool->has_samples, false, __ATOMIC_RELAXED))
        mtp_samples_remove_owned(&pool->has_samples);
    pool->store->free_condemned(mtp_my_cache, pool, ending);
    POKE(pool->bound.taken, 0);
    pool->is_resetting = false;
}

void mtpool_objpool_reset(mtpool_objpool *pool)
{
    clear_pool(pool, false);
}

void mtpool_objpool_destroy(mtpool_objpool *pool)
{
    if (pool) {
        clear_pool(pool, true);
        free_record(pool);
    }
}
