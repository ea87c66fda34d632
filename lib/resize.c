/* The entry points that tell a block's size, and change it. */
#include "entry.h"

size_t mtpool_usable_size(const void *block)
{
    if (!block)
        return 0;
    void *writable = (void *)(uintptr_t)block;
    const struct span *span = span_of(block);
    if (!span)
        return unlikely(setting(MTPOOL_OPT_DEBUG)) ? mtp_debug_large_size(writable)
                                                   : beneath()->malloc_usable_size(writable);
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

struct resize {
    void *block;
    size_t size;
};

static void *attempt_resize(void *argument)
{
    const struct resize *resize = argument;
    return mtp_first_level_realloc(ledger_of(my_cache()), resize->block, resize->size);
}

static void *move(void *block, size_t usable, struct request request)
{
    request.charge = request.size <= usable ? PAST_LIMIT : WITHIN_LIMIT;
    void *moved = allocate(request, WITH_HANDLER);
    if (unlikely(!moved))
        return NULL;
    memcpy(moved, block,
           usable <= request.size ? usable : min_size(usable, mtpool_usable_size(moved)));
    mtpool_free(block);
    /* Left in the cache, the old block would be handed out again with no regard for the limit. */
    if (unlikely(request.charge == PAST_LIMIT && mtp_limit_room() == 0))
        mtpool_thread_flush();
    return moved;
}

NOINLINE static void *reallocate_slowly(void *block, size_t size, size_t alignment)
{
    struct request request = {.size = size, .alignment = alignment};
    if (!block)
        return allocate(request, WITH_HANDLER);
    if (unlikely(is_impossible(request.size)))
        return mtp_oom_fail();
    enter_library();
    /* Debug mode always moves a block, so that a stale pointer finds poison. */
    if (unlikely(setting(MTPOOL_OPT_DEBUG)))
        return move(block, mtpool_usable_size(block), request);

    size_t number = route(request.size, request.alignment);
    const struct span *span = span_of(block);
    if (span) {
        const struct bucket *bucket = plain_bucket_of(span, block);
        mtp_block_check(bucket, block);
        return number == bucket->number ? block : move(block, bucket->size, request);
    }
    if (number != 0)
        return move(block, mtpool_usable_size(block), request);

    /* malloc aligns a block only for what fits in it, and its realloc would free one of size 0. */
    struct resize resize = {block, max_size(request.size, request.alignment)};
    void *resized = attempt_resize(&resize);
    return likely(resized) ? resized
                           : mtp_oom_retry(attempt_resize, &resize, request.size, WITH_HANDLER);
}

/* From list to list, where the window knows the block and the new list has one ready. */
ALWAYS_INLINE void *reallocate(void *block, size_t size, size_t alignment)
{
    struct mtpool_front *front = my_front();
    size_t old = mtpool_inline_list_of(front, block), bytes = aligned_bytes(size, alignment);
    if (old == 0 || bytes > setting(MTPOOL_OPT_MAX_BYTES) || unlikely(setting(MTPOOL_OPT_DEBUG)) ||
        unlikely(*(mtpool_word *)block == free_mark(block)))
        return reallocate_slowly(block, size, alignment);

    size_t number = bucket_number(bytes);
    void *moved;
    if (number == old)
        return block;
    if (!list_pop(front, number, &moved))
        return reallocate_slowly(block, size, alignment);
    copy_block(moved, block, bucket_bytes(min_size(old, number)));
    if (!list_push(front, old, block))
        mtpool_free_slow(block);
    return moved;
}

void *mtpool_realloc(void *block, size_t size)
{
    return reallocate(block, size, 1);
}

void *mtpool_hook_realloc(void *block, size_t size)
{
    return reallocate(block, size, MALLOC_ALIGNMENT);
}
