/* The inline pop and push, for many blocks at a time: the same steps in the same order (see
 * reclaim.c), with one store of the top. Both return how many blocks they moved. */
#ifndef MTP_BULK_H
#define MTP_BULK_H

#include "base.h"

/* The most slots above a list's top that one call can be using. */
#define MOST_IN_FLIGHT ((size_t)128)

static inline size_t pop_many(struct mtpool_front *front, size_t number, void **blocks,
                              size_t count)
{
    struct mtpool_list *list = &front->lists[number];
    uintptr_t top = PEEK(list->top);
    count = min_size(count, MOST_IN_FLIGHT);
    count = min_size(count, excess(top, PEEK(list->bottom)) / sizeof(void *));
    uintptr_t lowered = top - count * sizeof(void *);
    POKE(list->top, lowered);
    if (unlikely(lowered < PEEK(list->bottom))) {
        POKE(list->top, top);
        return 0;
    }
    void **slot = (void **)top;
    for (size_t i = 0; i < count; i++) {
        void *block = *--slot;
        *(mtpool_word *)block = 0;
        blocks[i] = block;
    }
    POKE(list->next, PEEK(slot[-1]));
    return count;
}

/* Stops at NULL, or at a block that is marked free already. */
static inline size_t push_many(struct mtpool_front *front, size_t number, void *const *blocks,
                               size_t count)
{
    struct mtpool_list *list = &front->lists[number];
    uintptr_t top = PEEK(list->top), key = front->key;
    count = min_size(count, MOST_IN_FLIGHT);
    count = min_size(count, excess(PEEK(list->limit), top) / sizeof(void *));
    size_t pushed = 0;
    for (; pushed < count; pushed++) {
        mtpool_word *block = blocks[pushed];
        if (unlikely(!block || *block == (key ^ (uintptr_t)block)))
            break;
        *block = key ^ (uintptr_t)block;
        ((void **)top)[pushed] = block;
    }
    if (pushed > 0) {
        POKE(list->next, blocks[pushed - 1]);
        __atomic_store_n(&list->top, top + pushed * sizeof(void *), __ATOMIC_RELEASE);
    }
    return pushed;
}

#endif
