/* The entry points that free blocks. */
#include "entry.h"

#define ANY_SIZE SIZE_MAX

static void free_pool_block(const struct span *span, void *block, size_t size, size_t alignment)
{
    struct bucket *bucket = plain_bucket_of(span, block);
    mtp_block_check(bucket, block);
    if (size != ANY_SIZE && route(size, alignment) != bucket->number)
        mtp_report_misuse(WRONG_SIZE, block);
    struct cache *cache = enter_library();
    if (!cache || !list_push(&cache->front, bucket->number, block))
        mtp_block_give(cache, bucket->number, bucket, block);
}

NOINLINE static void free_slowly(void *block, size_t size, size_t alignment)
{
    if (!block)
        return;
    const struct span *span = span_of(block);
    if (span) {
        free_pool_block(span, block, size, alignment);
        return;
    }
    struct cache *cache = enter_library();
    if (setting(MTPOOL_OPT_DEBUG) && size != ANY_SIZE && size != mtp_debug_large_size(block))
        mtp_report_misuse(WRONG_SIZE, block);
    large_block_give(ledger_of(cache), block);
}

/* Large blocks come here on every call, so they get a way with nothing in it. */
ALWAYS_INLINE void free_unlisted(void *block, size_t size)
{
    struct cache *cache = my_cache();
    if (likely(cache && block && !span_of(block) && first_level_is_usual()))
        first_level_free_usual(&cache->ledger, block);
    else
        free_slowly(block, size, 1);
}

NOINLINE void mtpool_free_slow(void *block)
{
    free_unlisted(block, ANY_SIZE);
}

NOINLINE void mtpool_free_sized_slow(void *block, size_t size)
{
    if (size <= MTPOOL_SMALL_BYTES || size > setting(MTPOOL_OPT_MAX_BYTES) || !block ||
        !list_push(my_front(), bucket_number(size), block))
        free_unlisted(block, size);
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
    size_t number = size <= MTPOOL_SMALL_BYTES ? bucket_number(size) : 0;
    for (size_t done = 0; done < count;) {
        struct mtpool_front *front = my_front();
        while (done < count && blocks[done] && list_push(front, number, blocks[done]))
            done++;
        if (done < count)
            mtpool_free_sized_slow(blocks[done++], size);
    }
}
