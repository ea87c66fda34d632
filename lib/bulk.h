/* The inline pop and push, for many blocks at a time: the same steps in the same order (see
 * reclaim.c), with one store of the top. Both return how many blocks they moved. */
#ifndef MTP_BULK_H
#define MTP_BULK_H

#include "base.h"

static inline size_t front_pop_many(struct mtpool_front *front, size_t list, void **blocks,
                                    size_t count)
{
    uintptr_t top = PEEK(front->top[list]);
    count = min_size(count, excess(top, PEEK(front->bottom[list])) / sizeof(void *));
    uintptr_t lowered = top - count * sizeof(void *);
    POKE(front->top[list], lowered);
    if (unlikely(lowered < PEEK(front->bottom[list]))) {
        POKE(front->top[list], top);
        return 0;
    }
    void **slot = (void **)top;
    for (size_t i = 0; i < count; i++) {
        void *block = *--slot;
        *(mtpool_word *)block = 0;
        blocks[i] = block;
    }
    return count;
}

/* Stops at NULL, or at a block that is marked free already. */
static inline size_t front_push_many(struct mtpool_front *front, size_t list, void *const *blocks,
                                     size_t count)
{
    uintptr_t top = PEEK(front->top[list]), key = front->key;
    count = min_size(count, excess(PEEK(front->limit[list]), top) / sizeof(void *));
    size_t i = 0;
    for (; i < count; i++) {
        mtpool_word *block = blocks[i];
        if (unlikely(!block || *block == (key ^ (uintptr_t)block)))
            break;
        *block = key ^ (uintptr_t)block;
        ((void **)top)[i] = block;
    }
    __atomic_store_n(&front->top[list], top + i * sizeof(void *), __ATOMIC_RELEASE);
    return i;
}

#endif
