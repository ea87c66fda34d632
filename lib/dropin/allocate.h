/* Allocation as both malloc and operator new need it: inline, and aligned for any type. */
#ifndef MTP_DROPIN_ALLOCATE_H
#define MTP_DROPIN_ALLOCATE_H

#include "../base/dropin.h"

ALWAYS_INLINE bool pop_any_type(size_t size, void **block)
{
#if MTPOOL_HAS_INLINE
    return pop_for_malloc(mtpool_inline_front(), size, block);
#else
    (void)size, (void)block;
    return false;
#endif
}

ALWAYS_INLINE void *allocate_any_type(size_t size)
{
    void *block;
    return pop_any_type(size, &block) ? block : mtpool_malloc_slow_v2(size, CALLER);
}

/* `alignment` is a power of two. */
ALWAYS_INLINE void *allocate_aligned(size_t alignment, size_t size)
{
    return alignment <= MALLOC_ALIGNMENT ? allocate_any_type(size)
                                         : mtpool_aligned_alloc(alignment, size);
}

#endif
