/* Allocation as both malloc and operator new need it: inline, and aligned for any type. */
#ifndef MTP_DROPIN_ALLOCATE_H
#define MTP_DROPIN_ALLOCATE_H

#include "../base.h"

/* False for size 0, for a size with no inline list, and when the list is empty. */
static inline bool pop_block(size_t size, void **block)
{
#if MTPOOL_HAS_INLINE
    struct mtpool_front *front = mtpool_inline_front();
    size_t last = size - 1;
    return MTPOOL_LIKELY(last < MTPOOL_SMALL_BYTES) &&
           mtpool_inline_pop(mtpool_inline_list_for(front, (last | 15) + 1), block, true);
#else
    (void)size;
    (void)block;
    return false;
#endif
}

static inline void *allocate(size_t size)
{
    void *block;
    return pop_block(size, &block) ? block : mtpool_hook_malloc(size);
}

/* `alignment` is a power of two. */
static inline void *allocate_aligned(size_t alignment, size_t size)
{
    return alignment <= MALLOC_ALIGNMENT ? allocate(size) : mtpool_aligned_alloc(alignment, size);
}

#endif
