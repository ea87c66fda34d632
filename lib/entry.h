/* What the entry points for blocks share: where a request goes, and the quick ways there. */
#ifndef MTP_ENTRY_H
#define MTP_ENTRY_H

#include "block.h"
#include "contents.h"
#include "oom.h"
#include "process.h"

ALWAYS_INLINE size_t aligned_bytes(size_t size, size_t alignment)
{
    return alignment == 1 ? size : mtpool_inline_aligned_bytes(alignment, size);
}

/* The bucket that serves a request, or 0 for the first level. The settings must have been read. */
ALWAYS_INLINE size_t route(size_t size, size_t alignment)
{
    size_t bytes = aligned_bytes(size, alignment);
    if (bytes > setting(MTPOOL_OPT_MAX_BYTES) || unlikely(setting(MTPOOL_OPT_FORCE_MALLOC)))
        return 0;
    return bucket_number(bytes);
}

/* The bucket of a block that is to be freed or resized. */
static inline struct bucket *plain_bucket_of(const struct span *span, const void *block)
{
    struct bucket *bucket = bucket_of(span, block);
    if (unlikely(bucket->number == 0))
        mtp_report_misuse(WRONG_OBJPOOL, block);
    return bucket;
}

/* Any request at all, through the out-of-memory loop if need be. It comes in pieces, so that
 * callers keep it in registers. */
void *mtp_allocate_slowly(size_t size, size_t alignment, bool zeroed, enum charge charge,
                          enum patience patience);

/* A pop from the list of any bucket. All are closed in a mode that must not use them. */
ALWAYS_INLINE bool pop_request(struct request request, void **block)
{
    size_t bytes = aligned_bytes(request.size, request.alignment);
    if (likely(bytes - 1 < MTPOOL_SMALL_BYTES)) {
        if (!mtpool_inline_pop_size(my_front(), bytes, block))
            return false;
        if (request.zeroed)
            clear_block(*block, round_up(bytes, 8));
        return true;
    }
    if (bytes > setting(MTPOOL_OPT_MAX_BYTES) || !list_pop(my_front(), bucket_number(bytes), block))
        return false;
    if (request.zeroed)
        *block = memset(*block, 0, bucket_bytes(bucket_number(bytes)));
    return true;
}

ALWAYS_INLINE void *allocate(struct request request, enum patience patience)
{
    void *block;
    return pop_request(request, &block)
               ? block
               : mtp_allocate_slowly(request.size, request.alignment, request.zeroed,
                                     request.charge, patience);
}

#endif
