/* What blocks hold: each is a copy of a stretch of one random tape, from an offset of its own.
 *
 * Mispredicted branches on a small block's size would cost more than the allocator under test, so
 * such a block is covered by a fixed number of overlapping pieces instead. */
#ifndef STRESS_CONTENTS_H
#define STRESS_CONTENTS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { TAPE_OFFSETS = 4096, PIECE_BYTES = 16, PIECES = 8 };

typedef uint64_t piece __attribute__((vector_size(PIECE_BYTES), aligned(1), may_alias));

static inline bool fits_pieces(size_t size)
{
    return size >= PIECE_BYTES && size <= (size_t)PIECES * PIECE_BYTES;
}

/* The first piece starts the block, the last ends it, and none is over PIECE_BYTES from the next.
 */
static inline size_t piece_start(size_t index, size_t size)
{
    size_t start = index * PIECE_BYTES;
    return start < size - PIECE_BYTES ? start : size - PIECE_BYTES;
}

static inline void contents_write(unsigned char *block, const unsigned char *tape, size_t size)
{
    if (!fits_pieces(size)) {
        memcpy(block, tape, size);
        return;
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < PIECES; i++) {
        size_t at = piece_start(i, size);
        *(piece *)(block + at) = *(const piece *)(tape + at);
    }
}

static inline bool contents_match(const unsigned char *block, const unsigned char *tape,
                                  size_t size)
{
    if (!fits_pieces(size))
        return memcmp(block, tape, size) == 0;
    piece difference = {0, 0};
#pragma GCC unroll 8
    for (size_t i = 0; i < PIECES; i++) {
        size_t at = piece_start(i, size);
        difference |= *(const piece *)(block + at) ^ *(const piece *)(tape + at);
    }
    return (difference[0] | difference[1]) == 0;
}

#endif
