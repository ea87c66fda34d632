/* The entry points that allocate blocks. Each tries a pop, and leaves the rest to one function. */
#include "alloc.h"

#include "../base/dropin.h"
#include "../observe/profile.h"
#include "copy.h"

#include <errno.h>

COLD static void *take_guarded(struct cache *cache, size_t place, const struct request *request)
{
    if (place == FIRST_LEVEL)
        return mtp_debug_malloc(client_of(cache), request);
    return place == OWN_RUN ? mtp_debug_take_run(cache, request)
                            : mtp_debug_take(cache, &mtp_buckets[place], request);
}

/* The pop here is for what inline code cannot see: twins, and every list while profiling. */
NOINLINE void *mtp_try_request(const struct request *request)
{
    struct cache *cache = enter_library();
    size_t place = route(request);
    void *block;
    if (is_debugging())
        return take_guarded(cache, place, request);
    if (place == FIRST_LEVEL)
        return mtp_first_level_alloc(client_of(cache), request);
    if (place == OWN_RUN)
        return mtp_run_take(cache, request);
    if (likely(cache) &&
        mtpool_inline_pop_marked(mtpool_inline_list(&cache->front, place), &block, true))
        return block_hand_out(&mtp_buckets[place], block, request->zeroed);
    return block_take(cache, &mtp_buckets[place], nullptr, request);
}

struct allocation {
    struct request request;
    void *block;
};

static bool attempt_allocation(void *job)
{
    struct allocation *allocation = job;
    allocation->block = mtp_try_request(&allocation->request);
    return allocation->block != nullptr;
}

COLD static void *retry_allocation(const struct request *request, enum oom_mode mode)
{
    struct allocation allocation = {*request, nullptr};
    mtp_oom_retry(attempt_allocation, &allocation, request->size, mode);
    return allocation.block;
}

NOINLINE void *mtp_allocate(const struct request *request, enum oom_mode mode, const void *caller)
{
    if (unlikely(is_impossible(request->size | request->alignment)))
        return mtp_oom_fail();
    void *block = mtp_try_request(request);
    if (unlikely(!block))
        block = retry_allocation(request, mode);
    keep_background_running(caller);
    return profile_alloc(block, request->size, (struct origin){caller, nullptr});
}

/* ---- The two calls that inline code falls back on ---- */

/* While profiling, every call comes this way. So the usual case needs no stack frame. */
ALWAYS_INLINE bool pop_unsampled(size_t size, size_t alignment, void **block)
{
    struct cache *cache = mtp_my_cache;
    if (!is_profiling() || !cache || is_due_a_sample(size) ||
        !(alignment == 1 ? mtpool_inline_pop_size(&cache->front, size, block)
                         : pop_for_malloc(&cache->front, size, block)))
        return false;
    mtp_countdown.bytes -= size;
    return true;
}

/* It takes the request field by field, so that its callers need no stack frame. */
NOINLINE static void *allocate_slowly(size_t size, size_t alignment, bool zeroed,
                                      enum oom_mode mode, const void *caller)
{
    return mtp_allocate(&(struct request){size, alignment, .zeroed = zeroed}, mode, caller);
}

/* The size is above 128, so malloc aligns the block for any type. */
NOINLINE static void *allocate_from_malloc(size_t size, size_t alignment, const void *caller)
{
    void *block = first_level_alloc_unlimited(&mtp_my_cache->client, size);
    return likely(block) ? block : allocate_slowly(size, alignment, false, WITH_HANDLER, caller);
}

NOINLINE static void *refill_and_allocate(size_t size, size_t alignment, const void *caller)
{
    struct bucket *bucket = &mtp_buckets[bucket_number(round_up(size, alignment))];
    void *block = mtp_miss_take(mtp_my_cache, bucket, nullptr, WITHIN_LIMIT);
    if (unlikely(!block))
        return allocate_slowly(size, alignment, false, WITH_HANDLER, caller);
    clear_mark(block);
    keep_background_running(caller);
    return block;
}

FLATTEN static void *allocate_run(size_t size, size_t alignment, const void *caller)
{
    void *block = mtp_run_take(mtp_my_cache, &(struct request){.size = size, .alignment = 1});
    if (unlikely(!block))
        return allocate_slowly(size, alignment, false, WITH_HANDLER, caller);
    keep_background_running(caller);
    return block;
}

/* Only a plain mode shows inline code its lists, so a size that has
 * a list there goes straight to a refill. */
ALWAYS_INLINE void *allocate_after_miss(size_t size, size_t alignment, const void *caller)
{
    void *block;
    if (size > PEEK(mtp_only_malloc_above) && likely(mtp_my_cache && !is_impossible(size)))
        return allocate_from_malloc(size, alignment, caller);
    /* A thread's lists are hidden only from its next miss on. */
    size_t listed_below = is_profiling() ? 0 : my_front()->alloc_below;
    if (size - 1 < LARGEST_BUCKET_BYTES && round_up(size, alignment) < listed_below)
        return refill_and_allocate(size, alignment, caller);
    if (size > LARGEST_BUCKET_BYTES && size <= LONGEST_ON_SHELF && listed_below > 0 &&
        size <= setting(MTPOOL_OPT_MAX_BYTES))
        return allocate_run(size, alignment, caller);
    return pop_unsampled(size, alignment, &block)
               ? block
               : allocate_slowly(size, alignment, false, WITH_HANDLER, caller);
}

NOINLINE void *mtpool_alloc_slow(size_t size)
{
    return allocate_after_miss(size, 1, CALLER);
}

NOINLINE void *mtpool_malloc_slow_v2(size_t size, const void *caller)
{
    return allocate_after_miss(size, MALLOC_ALIGNMENT, caller);
}

/* ---- The rest ---- */

ALWAYS_INLINE void *allocate_plain(size_t size, size_t alignment, enum oom_mode mode)
{
    void *block;
    size_t bytes = alignment == 1 ? size : mtpool_inline_plain_bytes(alignment, size);
    return mtpool_inline_pop_size(my_front(), bytes, &block)
               ? block
               : allocate_slowly(size, alignment, false, mode, CALLER);
}

ALWAYS_INLINE void *allocate_zeroed(size_t count, size_t each, size_t alignment, const void *caller)
{
    void *block;
    size_t size = mtpool_inline_bytes(0, count, each), bytes = aligned_bytes(size, alignment);
    if (bytes > MTPOOL_DENSE_BYTES || !mtpool_inline_pop_size(my_front(), bytes, &block))
        return allocate_slowly(size, alignment, true, WITH_HANDLER, caller);
    if (bytes - 1 >= MTPOOL_SMALL_BYTES)
        return memset(block, 0, size);
    clear_block(block, round_up(bytes, 8));
    return block;
}

void *(mtpool_alloc)(size_t size)
{
    void *block;
    return mtpool_inline_pop_size(my_front(), size, &block) ? block : mtpool_alloc_slow(size);
}

void *mtpool_try_alloc(size_t size)
{
    return allocate_plain(size, 1, WITHOUT_HANDLER);
}

void *(mtpool_calloc)(size_t count, size_t size)
{
    return allocate_zeroed(count, size, 1, CALLER);
}

void *(mtpool_aligned_alloc)(size_t alignment, size_t size)
{
    if (unlikely(!is_power_of_two(alignment))) {
        errno = EINVAL;
        return nullptr;
    }
    return allocate_plain(size, alignment, WITH_HANDLER);
}

char *mtpool_strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = allocate_plain(size, 1, WITH_HANDLER);
    return copy ? memcpy(copy, text, size) : nullptr;
}

void *mtpool_hook_malloc(size_t size)
{
    void *block;
    return pop_for_malloc(my_front(), size, &block) ? block : mtpool_malloc_slow_v2(size, CALLER);
}

void *mtpool_hook_calloc(size_t count, size_t size)
{
    return allocate_zeroed(count, size, MALLOC_ALIGNMENT, CALLER);
}

void *mtpool_calloc_v3(size_t count, size_t size, const void *caller)
{
    return allocate_zeroed(count, size, MALLOC_ALIGNMENT, caller);
}

void *mtpool_aligned_calloc_v3(size_t alignment, size_t size, const void *caller)
{
    return allocate_slowly(size, alignment, true, WITH_HANDLER, caller);
}

size_t mtpool_alloc_batch(size_t size, size_t count, void **blocks)
{
    size_t got = 0;
    mark_as_written(blocks, count * sizeof *blocks);
    while (got < count) {
        struct mtpool_front *front = my_front();
        struct mtpool_list *list = nullptr;
        mtpool_inline_find_list(front, size, &front->alloc_below, &list);
        while (list && got < count && mtpool_inline_pop(list, &blocks[got], true))
            got++;
        if (got == count || !(blocks[got] = allocate_slowly(size, 1, false, WITH_HANDLER, CALLER)))
            break;
        got++;
    }
    return got;
}
