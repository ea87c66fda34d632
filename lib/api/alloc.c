/* The entry points that allocate blocks. Each tries a pop, and leaves the rest to one function. */
#include "alloc.h"

#include "../base/dropin.h"
#include "../observe/profile.h"
#include "contents.h"

#include <errno.h>

/* The pop here is for what inline code cannot see: twins, and every list while profiling. */
NOINLINE void *mtp_try_request(const struct request *request)
{
    struct cache *cache = enter_library();
    size_t place = route(request);
    void *block;
    if (place != FIRST_LEVEL && place != OWN_RUN && likely(cache) &&
        mtpool_inline_pop_marked(mtpool_inline_list(&cache->front, place), &block, true))
        return block_hand_out(&mtp_buckets[place], block, request->zeroed);
    if (place == FIRST_LEVEL)
        return take_from_first_level(cache, request);
    return place == OWN_RUN ? mtp_block_take_run(cache, request)
                            : mtp_block_take(cache, &mtp_buckets[place], NULL, request);
}

struct allocation {
    struct request request;
    void *block;
};

static bool attempt_allocation(void *job)
{
    struct allocation *allocation = job;
    allocation->block = mtp_try_request(&allocation->request);
    return allocation->block != NULL;
}

COLD static void *retry_allocation(const struct request *request, enum oom_mode mode)
{
    struct allocation allocation = {*request, NULL};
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
    return profile_alloc(block, request->size, (struct origin){caller, NULL});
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

NOINLINE static void *allocate_unlisted(size_t size, size_t alignment, const void *caller)
{
    struct cache *cache = mtp_my_cache;
    void *block;
    /* malloc aligns a block of such a size for any type. */
    if (size > PEEK(mtp_only_malloc_above) && likely(cache && !is_impossible(size)) &&
        likely(block = first_level_alloc(&cache->ledger,
                                         &(struct request){.size = size, .alignment = 1})))
        return block;
    return mtp_allocate(&(struct request){.size = size, .alignment = alignment}, WITH_HANDLER,
                        caller);
}

NOINLINE void *mtpool_alloc_slow(size_t size)
{
    void *block;
    return pop_unsampled(size, 1, &block) ? block : allocate_unlisted(size, 1, CALLER);
}

NOINLINE void *mtpool_malloc_slow_v2(size_t size, const void *caller)
{
    void *block;
    return pop_unsampled(size, MALLOC_ALIGNMENT, &block)
               ? block
               : allocate_unlisted(size, MALLOC_ALIGNMENT, caller);
}

/* ---- The rest ---- */

/* It takes the request in pieces, so that its callers need no stack frame. */
NOINLINE static void *allocate_slowly(size_t size, size_t alignment, bool zeroed,
                                      enum oom_mode mode, const void *caller)
{
    return mtp_allocate(&(struct request){size, alignment, zeroed, WITHIN_LIMIT}, mode, caller);
}

ALWAYS_INLINE void *allocate_plain(size_t size, size_t alignment, enum oom_mode mode)
{
    void *block;
    size_t bytes = alignment == 1 ? size : mtpool_inline_plain_bytes(alignment, size);
    return mtpool_inline_pop_size(my_front(), bytes, &block)
               ? block
               : allocate_slowly(size, alignment, false, mode, CALLER);
}

ALWAYS_INLINE void *allocate_zeroed(size_t count, size_t each, size_t alignment)
{
    void *block;
    size_t size = mtpool_inline_bytes(0, count, each), bytes = aligned_bytes(size, alignment);
    if (bytes > MTPOOL_DENSE_BYTES || !mtpool_inline_pop_size(my_front(), bytes, &block))
        return allocate_slowly(size, alignment, true, WITH_HANDLER, CALLER);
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
    return allocate_zeroed(count, size, 1);
}

void *(mtpool_aligned_alloc)(size_t alignment, size_t size)
{
    if (unlikely(!is_power_of_two(alignment))) {
        errno = EINVAL;
        return NULL;
    }
    return allocate_plain(size, alignment, WITH_HANDLER);
}

char *mtpool_strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = allocate_plain(size, 1, WITH_HANDLER);
    return copy ? memcpy(copy, text, size) : NULL;
}

void *mtpool_hook_malloc(size_t size)
{
    void *block;
    return pop_for_malloc(my_front(), size, &block) ? block : mtpool_malloc_slow_v2(size, CALLER);
}

void *mtpool_hook_calloc(size_t count, size_t size)
{
    return allocate_zeroed(count, size, MALLOC_ALIGNMENT);
}

size_t mtpool_alloc_batch(size_t size, size_t count, void **blocks)
{
    size_t got = 0;
    mark_as_written(blocks, count * sizeof *blocks);
    while (got < count) {
        struct mtpool_front *front = my_front();
        struct mtpool_list *list = NULL;
        mtpool_inline_find_list(front, size, &front->alloc_below, &list);
        while (list && got < count && mtpool_inline_pop(list, &blocks[got], true))
            got++;
        if (got == count || !(blocks[got] = allocate_slowly(size, 1, false, WITH_HANDLER, CALLER)))
            break;
        got++;
    }
    return got;
}
