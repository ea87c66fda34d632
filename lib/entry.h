/* What the entry points for blocks share: where a request goes, and the quick ways there. */
#ifndef MTP_ENTRY_H
#define MTP_ENTRY_H

#include "block.h"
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

/* Any request at all, through the out-of-memory loop if need be. */
void *mtp_allocate_slowly(struct request request, enum patience patience);

/* A pop from the list of any bucket. All are closed in a mode that must not use them. */
ALWAYS_INLINE bool pop_request(struct request request, void **block)
{
    size_t bytes = aligned_bytes(request.size, request.alignment);
    if (unlikely(bytes > MTPOOL_SMALL_BYTES) && bytes > setting(MTPOOL_OPT_MAX_BYTES))
        return false;
    size_t number = bucket_number(bytes);
    struct mtpool_front *front = my_front();
    if (!mtpool_inline_pop(front, number, block))
        return false;
    mtpool_inline_prefetch(front, *block);
    if (request.zeroed)
        memset(*block, 0, bucket_bytes(number));
    return true;
}

ALWAYS_INLINE void *allocate(struct request request, enum patience patience)
{
    void *block;
    return pop_request(request, &block) ? block : mtp_allocate_slowly(request, patience);
}

#endif
