#include "pagemap.h"

#include "os.h"

#define LEAF_BYTES (LEAF_FRAMES * sizeof(struct span *))

struct span **mtp_pagemap_root[ROOT_LEAVES];

static unsigned char window[MTPOOL_WINDOW_SPANS];
static uintptr_t window_start;
static size_t next_offset; /* atomic: where in the window the next chunk goes */

void mtp_pagemap_start(void)
{
    window_start = mtp_os_quiet_address(FRAME_BYTES) / SPAN_BYTES;
}

void *mtp_pagemap_map(size_t bytes)
{
    /* With a gap: to merge two mappings, the kernel would wait for a huge page to be cleared. */
    size_t step = bytes + FRAME_BYTES;
    size_t offset = __atomic_fetch_add(&next_offset, step, __ATOMIC_RELAXED);
    void *start =
        mtp_os_map(bytes, FRAME_BYTES, window_start ? window_start * SPAN_BYTES + offset : 0);
    size_t after = offset + step;
    if (!start) /* or a run of refusals would use the window up */
        __atomic_compare_exchange_n(&next_offset, &after, offset, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
    return start;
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
