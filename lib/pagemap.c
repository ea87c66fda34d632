#include "pagemap.h"

#include "os.h"

struct span **mtp_pagemap_root[ROOT_LEAVES];

static unsigned char window[MTPOOL_WINDOW_SPANS];
static uintptr_t window_start;

void mtp_pagemap_start(void)
{
    window_start = mtp_os_quiet_address(FRAME_BYTES) / SPAN_BYTES;
}

uintptr_t mtp_pagemap_window_address(void)
{
    return window_start * SPAN_BYTES;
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

bool mtp_pagemap_add(struct span spans[FRAME_SPANS])
{
    size_t frame = (uintptr_t)spans->start >> FRAME_SHIFT;
    if (frame / LEAF_FRAMES >= ROOT_LEAVES)
        return false;
    struct span **leaf = mtp_pagemap_root[frame / LEAF_FRAMES];
    if (!leaf) {
        leaf = mtp_os_map(LEAF_FRAMES * sizeof(struct span *), 1, 0);
        if (!leaf)
            return false;
        __atomic_store_n(&mtp_pagemap_root[frame / LEAF_FRAMES], leaf, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&leaf[frame % LEAF_FRAMES], spans, __ATOMIC_RELEASE);
    return true;
}

void mtp_pagemap_remove(const struct span spans[FRAME_SPANS])
{
    size_t frame = (uintptr_t)spans->start >> FRAME_SHIFT;
    POKE(mtp_pagemap_root[frame / LEAF_FRAMES][frame % LEAF_FRAMES], NULL);
    for (size_t i = 0; i < FRAME_SPANS; i++)
        mtp_pagemap_label(&spans[i], 0);
}
