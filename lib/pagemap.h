/* From an address to its span, without a lock.
 *
 * Two levels cover every address that mmap gives out. The window is a short cut for the inline
 * free: a byte for each span of the stretch where chunks ask to be placed. A chunk that lands
 * elsewhere is only slower to free into. */
#ifndef MTP_PAGEMAP_H
#define MTP_PAGEMAP_H

#include "span.h"

#define FRAME_SHIFT 21 /* a huge page */
#define FRAME_BYTES ((size_t)1 << FRAME_SHIFT)
#define FRAME_SPANS (FRAME_BYTES / SPAN_BYTES)
#define LEAF_FRAMES ((size_t)1 << 14)
#define ROOT_LEAVES (sizeof(void *) == 8 ? (size_t)1 << 13 : 1)

/* A leaf points to each frame's array of spans. */
EXTERN struct span **mtp_pagemap_root[ROOT_LEAVES];

/* NULL for an address outside the chunks. */
static inline struct span *span_of(const void *address)
{
    size_t frame = (uintptr_t)address >> FRAME_SHIFT;
    if (frame / LEAF_FRAMES >= ROOT_LEAVES)
        return NULL;
    struct span **leaf = __atomic_load_n(&mtp_pagemap_root[frame / LEAF_FRAMES], __ATOMIC_ACQUIRE);
    if (!leaf)
        return NULL;
    struct span *spans = __atomic_load_n(&leaf[frame % LEAF_FRAMES], __ATOMIC_ACQUIRE);
    return spans ? &spans[(uintptr_t)address / SPAN_BYTES % FRAME_SPANS] : NULL;
}

void mtp_pagemap_start(void);
/* The address for a new chunk to ask for, or 0. Cancelled if the chunk is refused, or a run of
 * refusals would use the window up. */
uintptr_t mtp_pagemap_book(size_t bytes);
void mtp_pagemap_cancel(uintptr_t place, size_t bytes);
void mtp_pagemap_show_window(struct mtpool_front *front);
/* Tells the inline free which list takes this span's blocks; 0 sends it to the library. */
void mtp_pagemap_label(const struct span *span, size_t list);

/* Both take a frame's spans. */
bool mtp_pagemap_add(struct span spans[FRAME_SPANS]);
void mtp_pagemap_remove(const struct span spans[FRAME_SPANS]);

#endif
