/* A span: a run that is cut into blocks of one size, and a bitmap of those that are free in the
 * pool. The record and the bitmap lie apart from the blocks, which this file never touches. */
#ifndef MTP_SPAN_H
#define MTP_SPAN_H

#include "../base/message.h"
#include "../pages/pagemap.h"

/* How a span is cut into blocks. */
struct cut {
    uint64_t reciprocal; /* 2^RECIPROCAL_BITS / stride, rounded up */
    uint32_t stride;     /* from one block to the next */
    uint32_t blocks;
};

/* Enough to divide any offset in a span by any stride, exactly. */
constexpr size_t RECIPROCAL_BITS = 42;
constexpr size_t INLINE_BITMAP_BLOCKS = 128;

/* Guarded by the lock of its shard. A flush usually reads only its first cache line.
 *
 *   free == the number of bits set in the bitmap <= capacity
 *   idle and released share no bit; together they are the pieces in which every block is free */
struct span {
    struct run run;
    struct bucket *bucket;
    struct bin *bin; /* atomic, with `shard`: both change when the span is borrowed */
    uint64_t *bitmap;
    uint16_t capacity; /* blocks; fewer than its cut has, in a short span */
    uint16_t free;
    uint16_t shard;
    bool is_away;  /* being swept or borrowed, or spare: no refill sees it, but frees do */
    uint64_t idle; /* see idle.h */

    struct link link;      /* in its bin */
    struct link idle_link; /* in its shard, at least while it has idle pieces */
    uint64_t released;
    size_t idle_lap; /* in which a piece last became idle */
    uint64_t inline_bitmap[INLINE_BITMAP_BLOCKS / WORD_BITS];
};
static_assert(sizeof(struct span) <= RUN_RECORD_BYTES, "a span is a run's record");

static inline struct span *span_in_run(struct run *run)
{
    return run && run->is_span ? (struct span *)(void *)run : nullptr;
}

/* NULL for an address that is in no span. */
static inline struct span *span_of(const void *address)
{
    return span_in_run(run_of(address));
}

static inline bool span_has(const struct span *span, const void *address)
{
    return (uintptr_t)address - (uintptr_t)span->run.start < span->run.bytes;
}

static inline struct span *span_at_link(const struct link *link)
{
    return link ? CONTAINER_OF(struct span, link, link) : nullptr;
}

struct cut mtp_span_cut(size_t stride, size_t span_bytes);

/* One product gives both the quotient, in its high bits, and whether the division was exact, in
 * its low bits. */
ALWAYS_INLINE size_t divide(const struct cut *cut, uintptr_t base, size_t offset)
{
    uint64_t product = offset * cut->reciprocal;
    if (unlikely((product & bit_range(0, RECIPROCAL_BITS)) >= cut->reciprocal))
        mtp_abort_misuse(INTERIOR_POINTER, (void *)(base + offset));
    return (size_t)(product >> RECIPROCAL_BITS);
}

/* Aborts unless a block of the span starts at this address. */
ALWAYS_INLINE size_t index_of(const struct span *span, const struct cut *cut, const void *block)
{
    uintptr_t start = (uintptr_t)first_block_of(&span->run);
    size_t index = divide(cut, start, (uintptr_t)block - start);
    if (unlikely(index >= span->capacity || (uintptr_t)block < start))
        mtp_abort_misuse(INTERIOR_POINTER, block);
    return index;
}

static inline bool span_has_free(const struct span *span, const struct cut *cut, const void *block)
{
    return bits_test(span->bitmap, index_of(span, cut, block));
}

/* Whether two blocks are so near that they are likely to share a word of the bitmap. */
static inline bool are_neighbours(const struct cut *cut, const void *block, const void *other)
{
    uintptr_t reach = (uintptr_t)WORD_BITS / 2 * cut->stride;
    return (uintptr_t)other - (uintptr_t)block + reach < 2 * reach;
}

constexpr size_t ROW_GROUP = 8;

/* If the next ROW_GROUP blocks look like a row, the distance from each to the next; otherwise 0. */
static inline uintptr_t row_step(const struct cut *cut, void *const *blocks)
{
    uintptr_t stride = cut->stride, length = (ROW_GROUP - 1) * stride;
    uintptr_t distance = (uintptr_t)blocks[ROW_GROUP - 1] - (uintptr_t)blocks[0];
    return distance == length ? stride : distance == -length ? -stride : 0;
}

static inline size_t bitmap_bytes(const struct cut *cut)
{
    return round_up(cut->blocks, WORD_BITS) / 8;
}

void mtp_span_free_all(struct span *span, const struct cut *cut);
/* Takes the lowest free blocks, up to `count`, and returns how many. They are stored downwards
 * from `end`, so that a stack pops them in address order. */
size_t mtp_span_take(struct span *span, const struct cut *cut, void **end, size_t count);

/* Blocks of a span, by their numbers. */
struct block_range {
    size_t first, last;
};

static inline void widen(struct block_range *range, size_t first, size_t last)
{
    *range = (struct block_range){min_size(range->first, first), max_size(range->last, last)};
}

/* Frees blocks from the start of the array for as long as they lie in this span, and returns how
 * many, and a range that they lie in. Aborts on one that is free already, or that is not the start
 * of a block. */
size_t mtp_span_give(struct span *span, const struct cut *cut, void *const *blocks, size_t count,
                     struct block_range *range);

/* Both are for one block that is known to lie in the span, and return its number. The first leaves
 * the count to its caller. */

ALWAYS_INLINE size_t span_set_bit(struct span *span, const struct cut *cut, const void *block)
{
    size_t index = index_of(span, cut, block);
    uint64_t bit = (uint64_t)1 << index % WORD_BITS;
    if (unlikely(span->bitmap[index / WORD_BITS] & bit))
        mtp_abort_misuse(DOUBLE_FREE, block);
    span->bitmap[index / WORD_BITS] |= bit;
    return index;
}

ALWAYS_INLINE size_t span_give_one(struct span *span, const struct cut *cut, const void *block)
{
    span->free++;
    return span_set_bit(span, cut, block);
}

/* The lowest block that is not free, or NULL. */
void *mtp_span_first_out(const struct span *span, const struct cut *cut);
/* A bit for each piece, of 2^shift bytes, that these blocks touch and that is wholly free. */
uint64_t mtp_span_free_pieces(const struct span *span, const struct cut *cut, size_t shift,
                              struct block_range range);

#endif
