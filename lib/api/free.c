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

static void free_run(struct cache *cache, struct run *run, void *block, const struct request *asked)
{
    check_size(OWN_RUN, large_usable_bytes(checked_run_size(run, block)), asked, block);
    if (is_debugging())
        mtp_debug_give_run(cache, run);
    else
        mtp_run_give(cache, run);
}

static void free_in_span(struct cache *cache, const struct span *span, void *block,
                         const struct request *asked)
{
    struct bucket *bucket = checked_bucket(span, block);
    check_size(bucket->number, bucket->size, asked, block);
    if (is_debugging())
        mtp_debug_give(cache, bucket, block);
    else if (!cache ||
             !mtpool_inline_push(&cache->front, mtpool_inline_list(&cache->front, bucket->number),
                                 block, false))
        mtp_miss_give(cache, bucket, nullptr, block);
}

static void free_on_first_level(struct cache *cache, void *block, const struct request *asked)
{
    if (unlikely(!routes_to_first_level())) {
        mtp_first_level_put(block);
    } else if (!is_debugging()) {
        mtp_first_level_free(client_of(cache), block);
    } else {
        if (asked && asked->size != mtp_debug_malloc_size(block))
            mtp_abort_misuse(WRONG_SIZE, block);
        mtp_debug_free(client_of(cache), block);
    }
}

NOINLINE static void free_block(void *block, const struct request *asked)
{
    if (!block)
        return;
    struct cache *cache = enter_to_free();
    profile_free(block);
    struct run *run = run_of_block(block);
    if (!run)
        free_on_first_level(cache, block, asked);
    else if (run->is_span)
        free_in_span(cache, span_in_run(run), block, asked);
    else
        free_run(cache, run, block, asked);
}

/* While profiling, every free comes this way. So the usual case needs no stack frame. */
ALWAYS_INLINE bool push_unsampled(void *block)
{
    struct cache *cache = mtp_my_cache;
    return is_profiling() && cache && likely(!may_be_sampled(block)) &&
           mtpool_inline_push_any(&cache->front, block);
}

/* An address in no region of the pool's is malloc's, with nothing to check. */
ALWAYS_INLINE bool is_plainly_mallocs(const void *block)
{
    return PEEK(mtp_only_malloc_above) != SIZE_MAX && mtp_my_cache && block && !region_of(block);
}

NOINLINE static void give_to_malloc(void *block)
{
    first_level_free_unlimited(&mtp_my_cache->client, block);
}

/* Only a plain mode opens the lists that inline code sees, so a
 * block whose list is open there, and that has no mark, needs only a flush. */
ALWAYS_INLINE bool needs_only_flush(const struct mtpool_list *list, const void *block)
{
    return likely(PEEK(list->limit) != 0 && !is_marked(block));
}

NOINLINE void mtpool_free_slow(void *block)
{
    struct mtpool_front *front = my_front();
    size_t number = mtpool_inline_list_of(front, block);
    if (number == 0 && is_plainly_mallocs(block))
        give_to_malloc(block);
    else if (number != 0 && needs_only_flush(&front->lists[number], block))
        mtp_miss_give(mtp_my_cache, &mtp_buckets[number], nullptr, block);
    else if (!push_unsampled(block))
        free_block(block, nullptr);
}

NOINLINE static void free_with_size(void *block, size_t size, size_t alignment)
{
    free_block(block, &(struct request){.size = size, .alignment = alignment});
}

/* A larger block may lie in another bucket than its size's own, so its address picks the list. */
ALWAYS_INLINE void free_sized_slowly(void *block, size_t size, size_t alignment)
{
    struct mtpool_front *front = my_front();
    size_t number = mtpool_inline_list_of(front, block);
    size_t usable = mtp_buckets[number].size, bytes = aligned_bytes(size, alignment);
    bool fits =
        block && bytes <= usable && bytes > (number <= SMALL_BUCKETS ? usable - 8 : usable / 2);
    if (!fits || !needs_only_flush(&front->lists[number], block))
        free_with_size(block, size, alignment);
    else if (!mtpool_inline_push(front, &front->lists[number], block, true))
        mtp_miss_give(mtp_my_cache, &mtp_buckets[number], nullptr, block);
}

NOINLINE void mtpool_free_sized_slow(void *block, size_t size)
{
    if (size > PEEK(mtp_only_malloc_above) && is_plainly_mallocs(block))
        give_to_malloc(block);
    else if (!push_unsampled(block))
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
        struct mtpool_list *list = nullptr;
        mtpool_inline_find_list(front, size, &front->free_below, &list);
        while (list && done < count && blocks[done] &&
               mtpool_inline_push(front, list, blocks[done], false))
            done++;
        if (done < count)
            mtpool_free_sized_slow(blocks[done++], size);
    }
}
