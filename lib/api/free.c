/* The entry points that free blocks. */
#include "../observe/profile.h"
#include "process.h"
#include "route.h"

/* `asked` is what a sized free says of its block. Any other free has nothing to check. */
static void check_size(size_t place, size_t usable, const struct request *asked, const void *block)
{
    if (asked && unlikely(!suits(place, usable, asked)))
        mtp_abort_misuse(WRONG_SIZE, block);
}

NOINLINE static void free_in_pool(struct cache *cache, struct run *run, void *block,
                                  const struct request *asked)
{
    const struct span *span = span_in_run(run);
    if (!span) {
        size_t usable = mtp_block_run_size(run, block);
        check_size(OWN_RUN, is_debugging() ? large_usable_bytes(usable) : usable, asked, block);
        mtp_block_give_run(cache, run);
        return;
    }
    struct bucket *bucket = checked_bucket(span, block);
    check_size(bucket->number, bucket->size, asked, block);
    if (!cache ||
        !mtpool_inline_push(&cache->front, mtpool_inline_list(&cache->front, bucket->number), block,
                            false))
        mtp_block_give(cache, bucket, NULL, block);
}

NOINLINE static void free_block(void *block, const struct request *asked)
{
    if (!block)
        return;
    struct cache *cache = enter_library();
    profile_free(block);
    struct run *run = run_of_block(block);
    if (run) {
        free_in_pool(cache, run, block, asked);
    } else if (likely(routes_to_first_level())) {
        if (is_debugging() && asked && asked->size != size_on_first_level(block))
            mtp_abort_misuse(WRONG_SIZE, block);
        give_to_first_level(cache, block);
    } else {
        first_level_put(block);
    }
}

/* While profiling, every free comes this way. So the usual case needs no stack frame. */
ALWAYS_INLINE bool push_unsampled(void *block)
{
    struct cache *cache = mtp_my_cache;
    return is_profiling() && cache && likely(!may_be_sampled(block)) &&
           mtpool_inline_push_any(&cache->front, block);
}

/* An address in no region of the pool's is malloc's, with nothing to check. */
ALWAYS_INLINE bool give_to_malloc(void *block)
{
    struct cache *cache = mtp_my_cache;
    if (PEEK(mtp_only_malloc_above) == SIZE_MAX || !cache || !block || region_of(block))
        return false;
    first_level_free(&cache->ledger, block);
    return true;
}

NOINLINE static void free_without_size(void *block)
{
    if (!give_to_malloc(block))
        free_block(block, NULL);
}

NOINLINE void mtpool_free_slow(void *block)
{
    if (!push_unsampled(block))
        free_without_size(block);
}

NOINLINE static void free_with_size(void *block, size_t size, size_t alignment)
{
    if (!give_to_malloc(block))
        free_block(block, &(struct request){.size = size, .alignment = alignment});
}

/* A larger block may lie in another bucket than its size's own, so its address picks the list. */
ALWAYS_INLINE void free_sized_slowly(void *block, size_t size, size_t alignment)
{
    struct mtpool_front *front = my_front();
    size_t number = mtpool_inline_list_of(front, block);
    size_t usable = mtp_buckets[number].size, bytes = aligned_bytes(size, alignment);
    if (number <= SMALL_BUCKETS || bytes > usable || bytes <= usable / 2 ||
        !mtpool_inline_push(front, mtpool_inline_list(front, number), block, true))
        free_with_size(block, size, alignment);
}

NOINLINE void mtpool_free_sized_slow(void *block, size_t size)
{
    if (!push_unsampled(block))
        free_sized_slowly(block, size, 1);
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
    if (!mtpool_inline_push_size(my_front(), block, mtpool_inline_plain_bytes(alignment, size)))
        free_sized_slowly(block, size, alignment);
}

void mtpool_free_batch(size_t size, size_t count, void **blocks)
{
    for (size_t done = 0; done < count;) {
        struct mtpool_front *front = my_front();
        struct mtpool_list *list = NULL;
        mtpool_inline_find_list(front, size, &front->free_below, &list);
        while (list && done < count && blocks[done] &&
               mtpool_inline_push(front, list, blocks[done], false))
            done++;
        if (done < count)
            mtpool_free_sized_slow(blocks[done++], size);
    }
}
