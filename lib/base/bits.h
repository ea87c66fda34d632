/* Bitmaps of any length. A range runs from `from` up to, but not including, `to`. */
#ifndef MTP_BITS_H
#define MTP_BITS_H

#include "base.h"

#define WORD_BITS 64
#define ALL_BITS UINT64_MAX

static inline size_t lowest_bit(uint64_t word)
{
    return (size_t)__builtin_ctzll(word);
}

static inline size_t highest_bit(uint64_t word)
{
    return 63 - (size_t)__builtin_clzll(word);
}

static inline size_t count_bits(uint64_t word)
{
    return (size_t)__builtin_popcountll(word);
}

/* A range of one word, which must not be empty. */
static inline uint64_t bit_range(size_t from, size_t to)
{
    return ALL_BITS >> (WORD_BITS - (to - from)) << from;
}

/* The lowest stretch of neighbouring set bits. */
static inline uint64_t lowest_stretch(uint64_t word)
{
    return word & ~(word + (word & -word));
}

/* The part of a range that lies in the word of `from`. */
static inline uint64_t range_in_word(size_t from, size_t to)
{
    return bit_range(from % WORD_BITS, min_size(to - from + from % WORD_BITS, WORD_BITS));
}

/* The first bit of the next word. */
static inline size_t next_word(size_t from)
{
    return (from | (WORD_BITS - 1)) + 1;
}

static inline bool bits_test(const uint64_t *bits, size_t index)
{
    return bits[index / WORD_BITS] >> index % WORD_BITS & 1;
}

/* Returns how many bits changed. */
static inline size_t bits_fill(uint64_t *bits, size_t from, size_t to, bool value)
{
    size_t changed = 0;
    for (; from < to; from = next_word(from)) {
        uint64_t *word = &bits[from / WORD_BITS];
        uint64_t flipped = (value ? ~*word : *word) & range_in_word(from, to);
        *word ^= flipped;
        changed += count_bits(flipped);
    }
    return changed;
}

/* The first bit of the range that has this value, or `to`. */
static inline size_t bits_find(const uint64_t *bits, size_t from, size_t to, bool value)
{
    for (; from < to; from = next_word(from)) {
        uint64_t word = (bits[from / WORD_BITS] ^ (value ? 0 : ALL_BITS)) >> from % WORD_BITS;
        if (word != 0)
            return min_size(from + lowest_bit(word), to);
    }
    return to;
}

/* Where the first `count` set bits in a row start, at a multiple of `alignment`; or `to`. */
static inline size_t bits_find_stretch(const uint64_t *bits, size_t to, size_t count,
                                       size_t alignment)
{
    for (size_t end = 0;;) {
        size_t start = round_up(bits_find(bits, end, to, true), alignment);
        if (start + count > to)
            return to;
        end = bits_find(bits, start, start + count, false);
        if (end == start + count)
            return start;
    }
}

#endif
