/* Bitmaps, against an array of booleans. */
#include "parts.h"

#include "../../lib/base/bits.h"

enum { BITS = 4 * WORD_BITS, ROUNDS = 5000 };

static uint64_t seed = 1, words[BITS / WORD_BITS];
static bool model[BITS];

/* Often at the edge of a word. */
static size_t random_place()
{
    if (one_in(&seed, 2))
        return random_between(&seed, 0, BITS);
    size_t edge = random_between(&seed, 0, COUNT(words)) * WORD_BITS;
    return min_size(excess(edge + random_below(&seed, 3), 1), BITS);
}

static void fill_a_range()
{
    size_t from = random_place(), to = random_place(), changed = 0;
    if (one_in(&seed, 2))
        to = min_size(from + random_below(&seed, 8), BITS);
    bool value = one_in(&seed, 2);
    for (size_t i = from; i < to; i++) {
        changed += model[i] != value;
        model[i] = value;
    }
    CHECK_EQ(bits_fill(words, from, to, value), changed);
}

static size_t model_find(size_t from, size_t to, bool value)
{
    while (from < to && model[from] != value)
        from++;
    return min_size(from, to);
}

CASE(bits, every_range_of_a_word_has_its_bits_and_no_others)
{
    for (size_t from = 0; from < WORD_BITS; from++) {
        uint64_t range = 0;
        for (size_t to = from + 1; to <= WORD_BITS; to++) {
            range |= (uint64_t)1 << (to - 1);
            CHECK(bit_range(from, to) == range);
            CHECK_EQ(lowest_bit(range), from);
            CHECK_EQ(highest_bit(range), to - 1);
            CHECK_EQ(count_bits(range), to - from);
            uint64_t above = to + 1 < WORD_BITS ? random_next(&seed) << (to + 1) : 0;
            CHECK(lowest_stretch(range | above) == range);
        }
    }
    CHECK(lowest_stretch(0) == 0);
}

CASE(bits, a_fill_changes_its_range_alone_and_counts_the_changes)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        fill_a_range();
        for (size_t i = 0; i < BITS; i++)
            CHECK(bits_test(words, i) == model[i]);
    }
}

CASE(bits, a_search_finds_the_first_within_its_range)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        fill_a_range();
        size_t from = random_place(), to = random_place();
        CHECK_EQ(bits_find(words, from, to, true), model_find(from, to, true));
        CHECK_EQ(bits_find(words, from, to, false), model_find(from, to, false));
    }
}

CASE(bits, a_stretch_starts_after_the_last_clear_bit)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        fill_a_range();
        size_t to = random_place(), start = to;
        while (start > 0 && bits_test(words, start - 1))
            start--;
        CHECK_EQ(bits_stretch_start(words, to), start);
    }
}
