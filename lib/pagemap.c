#include "pagemap.h"

#include "os.h"

#define LEAF_BYTES (LEAF_FRAMES * sizeof(struct span *))

struct span **mtp_pagemap_root[ROOT_LEAVES];

static unsigned char window[MTPOOL_WINDOW_SPANS];
static uintptr_t window_start;
static uintptr_t next_place; /* atomic */

void mtp_pagemap_start(void)
{
    next_place = mtp_os_quiet_address(FRAME_BYTES);
    window_start = next_place / SPAN_BYTES;
}

/* With a gap: to merge two mappings, the kernel would wait for a huge page to be cleared. */
static size_t with_gap(size_t bytes)
{
    return bytes + FRAME_BYTES;
}

uintptr_t mtp_pagemap_book(size_t bytes)
{
    return window_start ? __atomic_fetch_add(&next_place, with_gap(bytes), __ATOMIC_RELAXED) : 0;
}

void mtp_pagemap_cancel(uintptr_t place, size_t bytes)
{
    uintptr_t if_last = place + with_gap(bytes);
    __atomic_compare_exchange_n(&next_place, &if_last, place, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
}

void mtp_pagemap_show_window(struct mtpool_front *front)
{
    front->window = window;
    front->window_start = window_start;
}

void mtp_pagemap_label(const struct span *span, size_t list)
{
    uintptr_t place = (uintptr_t)span->start / SPAN_BYTES - window_start;
    /* Every thread reads these lines, so a store that changes nothing is worth saving. */
    if (place < MTPOOL_WINDOW_SPANS && PEEK(window[place]) != list)
        POKE(window[place], (unsigned char)list);
}

/* Makes the leaf if need be. NULL if there is no memory for it. */
static struct span **leaf_at(struct span ***root)
{
    struct span **leaf = __atomic_load_n(root, __ATOMIC_ACQUIRE);
    if (leaf)
        return leaf;
    struct span **fresh = mtp_os_map(LEAF_BYTES, 1, 0);
    if (!fresh ||
        __atomic_compare_exchange_n(root, &leaf, fresh, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return fresh;
    mtp_os_unmap(fresh, LEAF_BYTES);
    return leaf;
}

bool mtp_pagemap_add(struct span spans[FRAME_SPANS])
{
    size_t frame = (uintptr_t)spans->start >> FRAME_SHIFT;
    if (frame / LEAF_FRAMES >= ROOT_LEAVES)
        return false;
    struct span **leaf = leaf_at(&mtp_pagemap_root[frame / LEAF_FRAMES]);
    if (leaf)
        __atomic_store_n(&leaf[frame % LEAF_FRAMES], spans, __ATOMIC_RELEASE);
    return leaf != NULL;
}

void mtp_pagemap_remove(const struct span spans[FRAME_SPANS])
{
    size_t frame = (uintptr_t)spans->start >> FRAME_SHIFT;
    POKE(mtp_pagemap_root[frame / LEAF_FRAMES][frame % LEAF_FRAMES], NULL);
    for (size_t i = 0; i < FRAME_SPANS; i++)
        mtp_pagemap_label(&spans[i], 0);
}
