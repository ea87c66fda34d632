/* Blocks of every size: how their sizes are drawn, and how a program writes to them. */
#ifndef BENCH_SPREAD_H
#define BENCH_SPREAD_H

#include "harness/door.h"

/* Sizes from `smallest` up to that doubled `doublings` times. */
struct spread {
    uint32_t smallest, doublings;
    bool tapers; /* each doubling is half as likely as the last; otherwise all are alike */
};

#define USUAL_SIZES ((struct spread){16, 14, true})
#define SIZES_BETWEEN(smallest, largest)                                                           \
    ((struct spread){smallest, (uint32_t)__builtin_ctz((largest) / (smallest)), false})
#define BUFFER_SIZES SIZES_BETWEEN(4 * KIB, 128 * KIB)

/* Has no branch, so that every misprediction is the allocator's or the program's own. */
INLINE size_t draw_size(uint64_t *random, struct spread spread)
{
    uint32_t choices = 1U << (spread.doublings - 1);
    uint32_t doubling = spread.tapers
                            ? (uint32_t)__builtin_ctz(random_below(random, choices) | choices)
                            : random_below(random, spread.doublings);
    size_t least = (size_t)spread.smallest << doubling;
    return least + random_below(random, least);
}

/* As `written`, and also writes to each page that lies beyond the first `kept` bytes. */
INLINE void *filled(void *block, size_t kept, size_t size, uintptr_t first_word)
{
    char *bytes = written(block, size, first_word);
    for (size_t offset = kept + PAGE; offset < size; offset += PAGE)
        bytes[offset] = 1;
    return bytes;
}

INLINE void *new_filled(size_t size, uintptr_t first_word)
{
    return filled(door_alloc_any(size), 0, size, first_word);
}

/* As `consume`, for a block of any size. */
INLINE uintptr_t consume_any(void *block)
{
    uintptr_t first_word = *(uintptr_t *)block;
    door_free_any(block);
    return first_word;
}

/* Frees blocks that are linked through their first words, and returns how many there were. */
INLINE size_t free_chain_any(void *block)
{
    size_t count = 0;
    for (; block; count++)
        block = (void *)consume_any(block);
    return count;
}

#endif
