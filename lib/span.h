/* A span: 64 KiB of blocks of one size, and a bitmap of those that are free in the pool.
 *
 * The record and the bitmap lie apart from the blocks, which this layer never touches. */
#ifndef MTP_SPAN_H
#define MTP_SPAN_H

#include "report.h"
#include "ring.h"

#define SPAN_BYTES ((size_t)1 << MTPOOL_SPAN_SHIFT)
#define WORD_BITS 64

/* How a span is cut into blocks. */
struct cut {
    uint32_t stride;     /* from one block to the next; at most SPAN_BYTES / 2 */
    uint32_t reciprocal; /* 2^32 / stride, rounded up */
    uint32_t blocks;     /* SPAN_BYTES / stride */
};

struct bin;

/* Guarded by the lock of the shard that holds it.
 *
 *   free == the number of bits set in the bitmap <= cut->blocks */
struct span {
    _Alignas(CACHE_LINE) struct ring link;
    struct bin *bin; /* NULL while it serves no bucket; steady while any block of it is out */
    char *start;
    uint64_t *bitmap;
    uint32_t bitmap_bytes;
    uint32_t free;
    uint32_t claim; /* the chunk's, during a release */
    bool sparse;    /* its pages come in one by one, as they are touched */
};

struct cut mtp_span_cut(size_t stride);

/* One product gives both the quotient, in its high half, and whether the division was exact, in
 * its low half. */
ALWAYS_INLINE size_t divide(const struct cut *cut, uintptr_t base, size_t offset)
{
    uint64_t product = (uint64_t)offset * cut->reciprocal;
    if (unlikely((uint32_t)product >= cut->reciprocal))
        mtp_report_misuse(INTERIOR_POINTER, (void *)(base + offset));
    return (size_t)(product >> 32);
}

/* Aborts unless a block starts at this address. */
ALWAYS_INLINE size_t index_of(const struct cut *cut, const void *block)
{
    size_t offset = (uintptr_t)block % SPAN_BYTES;
    size_t index = divide(cut, (uintptr_t)block - offset, offset);
    if (unlikely(index >= cut->blocks))
        mtp_report_misuse(INTERIOR_POINTER, block);
    return index;
}

/* Whether two blocks are so near that they are likely to share a word of the bitmap. */
static inline bool are_neighbours(const struct cut *cut, const void *block, const void *other)
{
    uintptr_t reach = (uintptr_t)WORD_BITS / 2 * cut->stride;
    return (uintptr_t)other - (uintptr_t)block + reach < 2 * reach;
}

/* Makes every block free. Fails only if the span needs a larger bitmap than it has ever had. */
bool mtp_span_format(struct span *span, const struct cut *cut);
void mtp_span_drop_bitmap(struct span *span);

/* Takes the lowest free blocks, up to `count`, and returns how many. They are stored downwards
 * from `end`, so that a stack pops them in address order. */
size_t mtp_span_take(struct span *span, const struct cut *cut, void **end, size_t count);
/* Frees blocks from the start of the array for as long as they lie in this span, and returns how
 * many. Aborts on one that is free already, or that is not the start of a block. */
size_t mtp_span_give(struct span *span, const struct cut *cut, void *const *blocks, size_t count);

/* The same for one block, which is known to lie in the span. */
ALWAYS_INLINE void span_give_one(struct span *span, const struct cut *cut, const void *block)
{
    size_t index = index_of(cut, block);
    uint64_t bit = (uint64_t)1 << index % WORD_BITS;
    if (unlikely(span->bitmap[index / WORD_BITS] & bit))
        mtp_report_misuse(DOUBLE_FREE, block);
    span->bitmap[index / WORD_BITS] |= bit;
    span->free++;
}

bool mtp_span_is_free(const struct span *span, const struct cut *cut, const void *block);
/* The lowest block that is not free, or NULL. */
void *mtp_span_first_out(const struct span *span, const struct cut *cut);

#endif
