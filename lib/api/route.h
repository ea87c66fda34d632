/* The one router: from a request to its place, and to the present mode's calls for that place. */
#ifndef MTP_ROUTE_H
#define MTP_ROUTE_H

#include "../base/dropin.h"
#include "../cache/runs.h"
#include "../debug/debug.h"

/* A place is one of these, or the number of a bucket. */
constexpr size_t FIRST_LEVEL = 0;
constexpr size_t OWN_RUN = BUCKETS;

/* In the two modes that check a program, lists stay closed. */
static inline bool lists_may_open()
{
    return likely(!(setting(MTPOOL_OPT_DEBUG) | setting(MTPOOL_OPT_FORCE_MALLOC)));
}

static inline struct span_style span_style()
{
    return is_debugging() ? mtp_debug_spans : (struct span_style){.stride_factor = 1};
}

ALWAYS_INLINE size_t aligned_bytes(size_t size, size_t alignment)
{
    return alignment == 1 ? size : mtpool_inline_aligned_bytes(alignment, size);
}

/* The settings must have been read. */
ALWAYS_INLINE size_t route(const struct request *request)
{
    size_t bytes = aligned_bytes(request->size, request->alignment);
    bool is_too_large = bytes > setting(MTPOOL_OPT_MAX_BYTES) && !request->is_for_pool;
    if ((is_too_large || unlikely(setting(MTPOOL_OPT_FORCE_MALLOC))) && find_first_level())
        return FIRST_LEVEL;
    if (bytes > LARGEST_BUCKET_BYTES || request->alignment > UNIT_BYTES)
        return OWN_RUN;
    size_t number = bucket_number(bytes);
    bool needs_twin =
        request->alignment > MTPOOL_LIST_ALIGNMENT && number >= FIRST_STAGGERED_BUCKET;
    return needs_twin ? number + TWIN_DISTANCE : number;
}

/* Whether a block of the pool is a right one for this request: it lies in the request's own place,
 * or it is large and more than half used. If so, a realloc leaves it where it is, and a sized free
 * accepts it. */
static inline bool suits(size_t place, size_t usable, const struct request *request)
{
    return request->size <= usable &&
           ((request->size > LARGEST_EXACT_BYTES && request->size > usable / 2) ||
            (route(request) == place &&
             (place != OWN_RUN || large_usable_bytes(request->size) == usable)));
}

/* The run of a block that is to be freed, resized or measured; NULL for one of the first level. */
ALWAYS_INLINE struct run *run_of_block(const void *block)
{
    const struct region *region = region_of(block);
    struct run *run = region ? PEEK(region->runs[unit_of(block)]) : nullptr;
    if (!run && unlikely(region))
        mtp_pagemap_check_foreign(block);
    if (!run && unlikely(!find_first_level()))
        mtp_abort_misuse(INVALID_POINTER, block);
    return run;
}

/* The bucket of a block that is to be freed or resized, which it checks. */
ALWAYS_INLINE struct bucket *checked_bucket(const struct span *span, const void *block)
{
    if (unlikely(is_objpool(span->bucket)))
        mtp_abort_misuse(WRONG_OBJPOOL, block);
    if (is_debugging())
        mtp_debug_check(span->bucket, block);
    else
        block_check(span, block);
    return span->bucket;
}

/* The size of a large block, or of one on the first level, which they check. */

static inline size_t checked_run_size(struct run *run, const void *block)
{
    return is_debugging() ? mtp_debug_run_size(run, block) : large_checked_size(run, block);
}

static inline size_t size_on_first_level(void *block)
{
    return is_debugging() ? mtp_debug_malloc_size(block) : first_level_size(block);
}

/* Whether any request goes to the first level. If none does, a block from there is one that the
 * program got from that allocator by itself, and was never counted. Debug mode allows such blocks
 * only under the drop-in. */
static inline bool routes_to_first_level()
{
    return setting(MTPOOL_OPT_MAX_BYTES) != ALL_SIZES || setting(MTPOOL_OPT_FORCE_MALLOC) ||
           (is_debugging() && !is_under_dropin());
}

#endif
