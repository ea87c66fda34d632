/* Bitmaps of any length. A range runs from `from` up to, but not including, `to`. */
#ifndef MTP_BITS_H
#define MTP_BITS_H

#include "base.h"

constexpr size_t WORD_BITS = 64;
constexpr uint64_t ALL_BITS = UINT64_MAX;

static inline size_t lowest_bit(uint64_t word)
{
    return (size_t)__builtin_ctzll(word);
}

static inline size_t highest_bit(uint64_t word)
{
    return 63 - (size_t)__builtin_clzll(word);
}

/* Not the builtin, which is a call into libgcc unless the compiler may assume an instruction. */
static inline size_t count_bits(uint64_t word)
{
    word -= word >> 1 & ALL_BITS / 3;
    word = (word & ALL_BITS / 5) + (word >> 2 & ALL_BITS / 5);
    return (size_t)(((word + (word >> 4)) & ALL_BITS / 17) * (ALL_BITS / 255) >> 56);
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

/* Where the set bits start that lead up to `to`; or `to`, if the bit before it is clear. */
static inline size_t bits_stretch_start(const uint64_t *bits, size_t to)
{
    for (; to > 0; to = (to - 1) / WORD_BITS * WORD_BITS) {
        uint64_t clear = ~bits[(to - 1) / WORD_BITS] & bit_range(0, (to - 1) % WORD_BITS + 1);
        if (clear != 0)
            return (to - 1) / WORD_BITS * WORD_BITS + highest_bit(clear) + 1;
    }
    return 0;
}

#endif
