/* The entry points that tell a block's size, change it, and move it. */
#include "../base/gate.h"
#include "../observe/profile.h"
#include "alloc.h"
#include "copy.h"

NOINLINE static size_t usable_size_slowly(void *block)
{
    if (!block)
        return 0;
    struct run *run = run_of_block(block);
    if (!run)
        return routes_to_first_level() ? size_on_first_level(block) : first_level_size(block);
    const struct span *span = span_in_run(run);
    if (!span)
        return checked_run_size(run, block);
    if (is_debugging())
        mtp_debug_widen(span->bucket, block);
    return span->bucket->size;
}

size_t mtpool_usable_size(const void *block)
{
    size_t number = mtpool_inline_list_of(my_front(), block);
    return likely(number) ? mtp_buckets[number].size : usable_size_slowly((void *)(uintptr_t)block);
}

size_t mtpool_rounded_size_v3(size_t size, size_t alignment)
{
    if (is_impossible(size | alignment))
        return 0;
    mtp_process_read_settings();
    size_t place = route(&(struct request){.size = size, .alignment = alignment});
    if (place == FIRST_LEVEL || (place == OWN_RUN && is_debugging()))
        return size;
    return place == OWN_RUN ? large_usable_bytes(size) : bucket_bytes(place);
}

size_t mtpool_good_size(size_t size)
{
    return max_size(mtpool_rounded_size_v3(size, 1), size);
}

/* At exit the page map may be unmapped (unload.c), but not while another thread has a cache. */
bool mtpool_owns(const void *address)
{
    if (likely(mtp_my_cache))
        return mtp_pagemap_owns(address);
    mtp_gate_enter();
    bool owns = mtp_pagemap_owns(address);
    mtp_gate_leave();
    return owns;
}

/* ---- Resizing ---- */

/* A large block that grows is likely to grow again, so it gets room to, and is copied less often.
 * One that doubles would outgrow that room anyway. */
static void *try_with_headroom(const struct request *request, size_t usable)
{
    struct request roomy = *request;
    size_t most = request->is_for_pool ? SIZE_MAX : setting(MTPOOL_OPT_MAX_BYTES);
    roomy.size = min_size(request->size + request->size / 2, most);
    bool grows_by_steps =
        request->size > max_size(usable, LARGEST_EXACT_BYTES) && request->size <= usable / 4 * 7;
    if (!grows_by_steps || roomy.size <= request->size || setting(MTPOOL_OPT_LIMIT) ||
        setting(MTPOOL_OPT_RESIDENT_LIMIT) || !lists_may_open())
        return nullptr;
    return mtp_try_request(&roomy);
}

/* NULL if it has to be copied. */
static void *resize_in_pool(struct run *run, void *block, const struct request *request)
{
    const struct span *span = span_in_run(run);
    if (span) {
        const struct bucket *bucket = checked_bucket(span, block);
        return suits(bucket->number, bucket->size, request) ? block : nullptr;
    }
    if (suits(OWN_RUN, checked_run_size(run, block), request))
        return block;
    return route(request) == OWN_RUN ? mtp_run_resize(mtp_my_cache, run, request->size) : nullptr;
}

struct resizing {
    struct request request;
    void *block, *result;
    size_t usable; /* of the old block */
    bool is_copy;  /* the result is a new block, which has yet to be filled */
};

static bool attempt_resizing(void *job)
{
    struct resizing *resizing = job;
    struct request *request = &resizing->request;
    struct run *run = run_of_block(resizing->block);
    /* Debug mode always moves a block, so that a stale pointer finds poison. */
    if (!run && !is_debugging() && route(request) == FIRST_LEVEL) {
        /* malloc aligns a block only for what fits in it, and realloc frees at size 0. */
        resizing->result = mtp_first_level_realloc(client_of(mtp_my_cache), resizing->block,
                                                   max_size(request->size, request->alignment));
        return resizing->result != nullptr;
    }
    if (run && !is_debugging() &&
        (resizing->result = resize_in_pool(run, resizing->block, request)))
        return true;

    resizing->usable = mtpool_usable_size(resizing->block);
    request->charge = request->size <= resizing->usable ? PAST_LIMIT : WITHIN_LIMIT;
    if (!(resizing->result = try_with_headroom(request, resizing->usable)))
        resizing->result = mtp_try_request(request);
    resizing->is_copy = resizing->result != nullptr;
    return resizing->is_copy;
}

static void finish_copy(const struct resizing *resizing)
{
    size_t bytes = resizing->usable;
    if (bytes > resizing->request.size)
        bytes = min_size(bytes, mtpool_usable_size(resizing->result));
    memcpy(resizing->result, resizing->block, bytes);
    (mtpool_free)(resizing->block);
    /* Left in the cache, the old block would be handed out again with no regard for the limit. */
    if (unlikely(resizing->request.charge == PAST_LIMIT && mtp_limit_room() == 0))
        mtp_cache_empty(mtp_my_cache);
}

void *mtp_reallocate(void *block, struct request request, const void *caller)
{
    struct resizing resizing = {request, .block = block};
    size_t size = request.size;
    if (!block)
        return mtp_allocate(&resizing.request, WITH_HANDLER, caller);
    if (unlikely(is_impossible(size)))
        return mtp_oom_fail();
    enter_library();
    if (unlikely(!attempt_resizing(&resizing)))
        mtp_oom_retry(attempt_resizing, &resizing, size, WITH_HANDLER);
    if (resizing.is_copy)
        finish_copy(&resizing);
    else if (resizing.result)
        profile_free(block);
    keep_background_running(caller);
    return profile_alloc(resizing.result, size, (struct origin){caller, nullptr});
}

NOINLINE static void *reallocate_slowly(void *block, size_t size, size_t alignment,
                                        const void *caller)
{
    return mtp_reallocate(block, (struct request){.size = size, .alignment = alignment}, caller);
}

/* From list to list, where the window knows the block and the new list has one ready. */
ALWAYS_INLINE void *reallocate(void *block, size_t size, size_t alignment, const void *caller)
{
    struct mtpool_front *front = my_front();
    size_t old = mtpool_inline_list_of(front, block), bytes = aligned_bytes(size, alignment);
    if (old == 0 || bytes >= front->free_below || unlikely(is_marked(block)))
        return reallocate_slowly(block, size, alignment, caller);

    size_t number = bucket_number(bytes);
    void *moved;
    if (number == old)
        return block;
    if (!mtpool_inline_pop(mtpool_inline_list(front, number), &moved, true))
        return reallocate_slowly(block, size, alignment, caller);
    copy_block(moved, block, mtp_buckets[min_size(old, number)].size);
    if (!mtpool_inline_push(front, mtpool_inline_list(front, old), block, false))
        mtpool_free_slow(block);
    return moved;
}

void *mtpool_realloc(void *block, size_t size)
{
    return reallocate(block, size, 1, CALLER);
}

void *mtpool_hook_realloc(void *block, size_t size)
{
    return reallocate(block, size, MALLOC_ALIGNMENT, CALLER);
}

void *mtpool_realloc_v3(void *block, size_t size, const void *caller)
{
    return reallocate(block, size, MALLOC_ALIGNMENT, caller);
}

/* ---- Compacting ---- */

void *mtpool_compact(void *block)
{
    struct span *span = span_of(block);
    if (!span || is_objpool(span->bucket) || is_debugging())
        return block;
    block_check(span, block);
    /* A sample is known by its address. */
    if (is_profiling() && mtp_samples_have(block))
        return block;
    mtp_gate_enter();
    block = mtp_pool_compact(span, block);
    mtp_gate_leave();
    return block;
}
