/* The entry points that tell a block's size, change it, and move it. */
#include "../base/gate.h"
#include "../observe/profile.h"
#include "alloc.h"
#include "contents.h"

NOINLINE static size_t usable_size_slowly(void *block)
{
    if (!block)
        return 0;
    struct run *run = run_of_block(block);
    if (!run)
        return routes_to_first_level() ? first_level_size(block) : mtp_first_level_size(block);
    const struct span *span = span_in_run(run);
    if (!span)
        return mtp_block_run_size(run, block);
    if (is_debugging())
        mtp_debug_widen(span->bucket, block);
    return span->bucket->size;
}

size_t mtpool_usable_size(const void *block)
{
    size_t number = mtpool_inline_list_of(my_front(), block);
    return likely(number) ? mtp_buckets[number].size : usable_size_slowly((void *)(uintptr_t)block);
}

size_t mtpool_good_size(size_t size)
{
    mtp_process_read_settings();
    size_t place =
        is_impossible(size) ? FIRST_LEVEL : route(&(struct request){.size = size, .alignment = 1});
    if (place == FIRST_LEVEL || (place == OWN_RUN && is_debugging()))
        return size;
    return place == OWN_RUN ? large_bytes(size) : bucket_bytes(place);
}

bool mtpool_owns(const void *address)
{
    return mtp_pagemap_owns(address);
}

/* ---- Resizing ---- */

/* A large block that grows is likely to grow again, so it gets room to, and is copied less often.
 */
static void *try_with_headroom(const struct request *request, size_t usable)
{
    struct request roomy = *request;
    roomy.size = min_size(request->size + request->size / 2, setting(MTPOOL_OPT_MAX_BYTES));
    bool grows_by_steps =
        request->size > max_size(usable, LARGEST_EXACT_BYTES) && request->size <= 2 * usable;
    if (!grows_by_steps || roomy.size <= request->size || setting(MTPOOL_OPT_LIMIT) ||
        !lists_may_open())
        return NULL;
    return mtp_try_request(&roomy);
}

static void *move_block(void *block, size_t usable, struct request *request, const void *caller)
{
    request->charge = request->size <= usable ? PAST_LIMIT : WITHIN_LIMIT;
    void *moved = profile_alloc(try_with_headroom(request, usable), request->size,
                                (struct origin){caller, NULL});
    if (!moved && !(moved = mtp_allocate(request, WITH_HANDLER, caller)))
        return NULL;
    memcpy(moved, block,
           usable <= request->size ? usable : min_size(usable, mtpool_usable_size(moved)));
    (mtpool_free)(block);
    /* Left in the cache, the old block would be handed out again with no regard for the limit. */
    if (unlikely(request->charge == PAST_LIMIT && mtp_limit_room() == 0))
        mtp_cache_empty_mine();
    return moved;
}

struct resizing {
    void *block, *resized;
    size_t size;
};

static bool attempt_resizing(void *job)
{
    struct resizing *resizing = job;
    resizing->resized =
        mtp_first_level_realloc(ledger_of(mtp_my_cache), resizing->block, resizing->size);
    return resizing->resized != NULL;
}

static void *resize_on_first_level(void *block, const struct request *request)
{
    /* malloc aligns a block only for what fits in it, and its realloc would free one of size 0. */
    struct resizing resizing = {block, NULL, max_size(request->size, request->alignment)};
    if (unlikely(!attempt_resizing(&resizing)))
        mtp_oom_retry(attempt_resizing, &resizing, request->size, WITH_HANDLER);
    return resizing.resized;
}

/* NULL if it has to be copied. */
static void *resize_in_pool(struct run *run, void *block, const struct request *request)
{
    const struct span *span = span_in_run(run);
    if (span) {
        const struct bucket *bucket = checked_bucket(span, block);
        return suits(bucket->number, bucket->size, request) ? block : NULL;
    }
    if (suits(OWN_RUN, mtp_block_run_size(run, block), request))
        return block;
    if (route(request) != OWN_RUN || !mtp_gate_try_enter())
        return NULL;
    void *resized = mtp_large_resize(ledger_of(mtp_my_cache), run, request->size);
    mtp_gate_leave();
    return resized;
}

NOINLINE static void *reallocate_slowly(void *block, size_t size, size_t alignment,
                                        const void *caller)
{
    struct request request = {.size = size, .alignment = alignment};
    if (!block)
        return mtp_allocate(&request, WITH_HANDLER, caller);
    if (unlikely(is_impossible(size)))
        return mtp_oom_fail();
    enter_library();
    struct run *run = run_of_block(block);
    /* First, because another thread may get this address as soon as the block has left it. */
    profile_free(block);

    /* Debug mode always moves a block, so that a stale pointer finds poison. */
    void *resized = NULL;
    if (!is_debugging() && !run && route(&request) == FIRST_LEVEL)
        resized = resize_on_first_level(block, &request);
    else if (is_debugging() || !run || !(resized = resize_in_pool(run, block, &request)))
        return move_block(block, mtpool_usable_size(block), &request, caller);
    return profile_alloc(resized, size, (struct origin){caller, NULL});
}

/* From list to list, where the window knows the block and the new list has one ready. */
ALWAYS_INLINE void *reallocate(void *block, size_t size, size_t alignment)
{
    struct mtpool_front *front = my_front();
    size_t old = mtpool_inline_list_of(front, block), bytes = aligned_bytes(size, alignment);
    if (old == 0 || bytes >= front->free_below || unlikely(is_marked(block)))
        return reallocate_slowly(block, size, alignment, CALLER);

    size_t number = bucket_number(bytes);
    void *moved;
    if (number == old)
        return block;
    if (!mtpool_inline_pop(mtpool_inline_list(front, number), &moved, true))
        return reallocate_slowly(block, size, alignment, CALLER);
    copy_block(moved, block, mtp_buckets[min_size(old, number)].size);
    if (!mtpool_inline_push(front, mtpool_inline_list(front, old), block, false))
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

/* ---- Compacting ---- */

void *mtpool_compact(void *block)
{
    struct span *span = span_of(block);
    if (!span || is_objpool(span->bucket) || is_debugging())
        return block;
    block_check(span, block);
    /* A sample is known by its address. */
    if ((is_profiling() && mtp_samples_have(block)) || !mtp_gate_try_enter())
        return block;
    block = mtp_pool_compact(span, block);
    mtp_gate_leave();
    return block;
}
