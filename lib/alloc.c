/* The entry points for blocks. Each tries the inline path, and then one of three slow ones. */
#include "block.h"
#include "bulk.h"
#include "oom.h"
#include "process.h"

#include <errno.h>

#define ANY_SIZE SIZE_MAX

/* The bucket that serves a request, or 0 for the first level. */
ALWAYS_INLINE size_t route(size_t size, size_t alignment)
{
    size_t bytes = alignment == 1 ? size : mtpool_inline_aligned_bytes(alignment, size);
    if (bytes > setting(MTPOOL_OPT_MAX_BYTES) || unlikely(setting(MTPOOL_OPT_FORCE_MALLOC)))
        return 0;
    return bucket_number(bytes);
}

/* ---- Allocating ---- */

ALWAYS_INLINE void *attempt(const struct request *request)
{
    struct cache *cache = enter_library();
    size_t number = route(request->size, request->alignment);
    if (number == 0)
        return large_block_take(ledger_of(cache), request);
    void *block;
    if (cache && mtpool_inline_pop(&cache->front, number, &block))
        return request->zeroed ? memset(block, 0, mtp_buckets[number].size) : block;
    return mtp_block_take(cache, number, &mtp_buckets[number], request);
}

static void *attempt_again(void *request)
{
    return attempt(request);
}

ALWAYS_INLINE void *serve(struct request request, enum patience patience)
{
    if (unlikely(is_impossible(request.size | request.alignment)))
        return mtp_oom_fail();
    void *block = attempt(&request);
    return likely(block) ? block : mtp_oom_retry(attempt_again, &request, request.size, patience);
}

NOINLINE static void *allocate_slowly(size_t size, size_t alignment, bool zeroed,
                                      enum charge charge, enum patience patience)
{
    return serve((struct request){size, alignment, zeroed, charge}, patience);
}

ALWAYS_INLINE void *allocate(size_t size, size_t alignment, enum charge charge,
                             enum patience patience)
{
    void *block;
    size_t bytes = alignment == 1 ? size : mtpool_inline_aligned_bytes(alignment, size);
    return mtpool_inline_pop_size(my_front(), bytes, &block)
               ? block
               : allocate_slowly(size, alignment, false, charge, patience);
}

ALWAYS_INLINE void *allocate_zeroed(size_t count, size_t size, size_t alignment)
{
    void *block;
    size = mtpool_inline_bytes(0, count, size);
    size_t bytes = mtpool_inline_aligned_bytes(max_size(alignment, 8), size);
    return mtpool_inline_pop_size(my_front(), bytes, &block)
               ? memset(block, 0, bytes)
               : allocate_slowly(size, alignment, true, WITHIN_LIMIT, WITH_HANDLER);
}

NOINLINE void *mtpool_alloc_slow(size_t size)
{
    return serve((struct request){.size = size, .alignment = 1}, WITH_HANDLER);
}

void *(mtpool_alloc)(size_t size)
{
    void *block;
    return mtpool_inline_pop_size(my_front(), size, &block) ? block : mtpool_alloc_slow(size);
}

void *mtpool_try_alloc(size_t size)
{
    return allocate(size, 1, WITHIN_LIMIT, WITHOUT_HANDLER);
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
    return allocate(size, alignment, WITHIN_LIMIT, WITH_HANDLER);
}

char *mtpool_strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = allocate(size, 1, WITHIN_LIMIT, WITH_HANDLER);
    return copy ? memcpy(copy, text, size) : NULL;
}

void *mtpool_hook_malloc(size_t size)
{
    return allocate(size, MALLOC_ALIGNMENT, WITHIN_LIMIT, WITH_HANDLER);
}

void *mtpool_hook_calloc(size_t count, size_t size)
{
    return allocate_zeroed(count, size, MALLOC_ALIGNMENT);
}

size_t mtpool_alloc_batch(size_t size, size_t count, void **blocks)
{
    size_t got = 0;
    while (got < count) {
        if (size <= MTPOOL_SMALL_BYTES)
            got += pop_many(my_front(), (size + 7) / 8, blocks + got, count - got);
        if (got == count || !(blocks[got] = mtpool_alloc_slow(size)))
            break;
        got++;
    }
    return got;
}

/* ---- Freeing ---- */

static struct bucket *plain_bucket_of(const struct span *span, const void *block)
{
    struct bucket *bucket = bucket_of(span, block);
    if (unlikely(bucket->number == 0))
        mtp_report_misuse(WRONG_OBJPOOL, block);
    return bucket;
}

NOINLINE static void free_pool_block(const struct span *span, void *block, size_t size,
                                     size_t alignment)
{
    struct bucket *bucket = plain_bucket_of(span, block);
    mtp_block_check(bucket, block);
    if (size != ANY_SIZE && route(size, alignment) != bucket->number)
        mtp_report_misuse(WRONG_SIZE, block);
    struct cache *cache = enter_library();
    if (!cache || !mtpool_inline_push(&cache->front, bucket->number, block))
        mtp_block_give(cache, bucket->number, bucket, block);
}

/* The drop-in's sized frees round up as its allocations did. */
COLD static void check_large_size(void *block, size_t size, size_t alignment)
{
    size_t actual = mtp_debug_large_size(block);
    if (size != ANY_SIZE &&
        (size < actual || size > round_up(actual, max_size(alignment, MALLOC_ALIGNMENT))) &&
        !mtp_first_level_has_strangers())
        mtp_report_misuse(WRONG_SIZE, block);
}

ALWAYS_INLINE void free_slowly(void *block, size_t size, size_t alignment)
{
    if (!block)
        return;
    const struct span *span = span_of(block);
    if (span) {
        free_pool_block(span, block, size, alignment);
        return;
    }
    struct cache *cache = enter_library();
    if (unlikely(setting(MTPOOL_OPT_DEBUG)))
        check_large_size(block, size, alignment);
    large_block_give(ledger_of(cache), block);
}

NOINLINE void mtpool_free_slow(void *block)
{
    free_slowly(block, ANY_SIZE, 1);
}

NOINLINE void mtpool_free_sized_slow(void *block, size_t size)
{
    /* Above 128, the size names the bucket as well as the page map would. */
    struct cache *cache = my_cache();
    if (size <= MTPOOL_SMALL_BYTES || !cache || !block ||
        !mtpool_inline_push(&cache->front, route(size, 1), block))
        free_slowly(block, size, 1);
}

void(mtpool_free)(void *block)
{
    if (!mtpool_inline_push_any(my_front(), block))
        mtpool_free_slow(block);
}

void(mtpool_free_sized)(void *block, size_t size)
{
    if (!mtpool_inline_push_size(my_front(), block, size))
        mtpool_free_sized_slow(block, size);
}

void(mtpool_free_aligned_sized)(void *block, size_t alignment, size_t size)
{
    if (!mtpool_inline_push_size(my_front(), block, mtpool_inline_aligned_bytes(alignment, size)))
        free_slowly(block, size, alignment);
}

void mtpool_free_batch(size_t size, size_t count, void **blocks)
{
    for (size_t done = 0; done < count;) {
        if (size <= MTPOOL_SMALL_BYTES)
            done += push_many(my_front(), (size + 7) / 8, blocks + done, count - done);
        if (done < count)
            mtpool_free_sized_slow(blocks[done++], size);
    }
}

/* ---- Sizes ---- */

size_t mtpool_usable_size(const void *block)
{
    if (!block)
        return 0;
    mtp_process_start();
    void *writable = (void *)(uintptr_t)block;
    const struct span *span = span_of(block);
    if (!span)
        return unlikely(setting(MTPOOL_OPT_DEBUG)) ? mtp_debug_large_size(writable)
                                                   : mtp_malloc()->malloc_usable_size(writable);
    const struct bucket *bucket = bucket_of(span, block);
    if (unlikely(setting(MTPOOL_OPT_DEBUG)))
        mtp_debug_widen(bucket, writable);
    return bucket->size;
}

size_t mtpool_good_size(size_t size)
{
    mtp_process_read_settings();
    size_t number = route(size, 1);
    return number ? bucket_bytes(number) : size;
}

bool mtpool_owns(const void *address)
{
    return span_of(address) != NULL;
}

/* ---- Resizing ---- */

struct resize {
    void *block;
    size_t size;
};

static void *attempt_resize(void *argument)
{
    const struct resize *resize = argument;
    return mtp_first_level_realloc(ledger_of(my_cache()), resize->block, resize->size);
}

static void *move(void *block, size_t usable, size_t size, size_t alignment)
{
    void *moved =
        allocate(size, alignment, size <= usable ? PAST_LIMIT : WITHIN_LIMIT, WITH_HANDLER);
    if (unlikely(!moved))
        return NULL;
    size_t number = setting(MTPOOL_OPT_DEBUG) ? 0 : route(size, alignment);
    memcpy(moved, block, min_size(usable, number ? mtp_buckets[number].size : size));
    (mtpool_free)(block);
    return moved;
}

static void *reallocate(void *block, size_t size, size_t alignment)
{
    if (!block)
        return allocate(size, alignment, WITHIN_LIMIT, WITH_HANDLER);
    if (unlikely(is_impossible(size)))
        return mtp_oom_fail();
    enter_library();
    /* Always to a new place, so that a stale pointer finds poison. */
    if (unlikely(setting(MTPOOL_OPT_DEBUG)))
        return move(block, mtpool_usable_size(block), size, alignment);

    size_t number = route(size, alignment);
    const struct span *span = span_of(block);
    if (span) {
        const struct bucket *bucket = plain_bucket_of(span, block);
        if (number != bucket->number)
            return move(block, bucket->size, size, alignment);
        if (unlikely(*(mtpool_word *)block == free_mark(block)))
            mtp_report_misuse(DOUBLE_FREE, block);
        return block;
    }
    if (number != 0)
        return move(block, mtpool_usable_size(block), size, alignment);

    /* malloc aligns a block only for what fits in it, and its realloc would free one of size 0. */
    struct resize resize = {block, max_size(size, alignment)};
    void *resized = attempt_resize(&resize);
    return likely(resized) ? resized : mtp_oom_retry(attempt_resize, &resize, size, WITH_HANDLER);
}

void *mtpool_realloc(void *block, size_t size)
{
    return reallocate(block, size, 1);
}

void *mtpool_hook_realloc(void *block, size_t size)
{
    return reallocate(block, size, MALLOC_ALIGNMENT);
}
