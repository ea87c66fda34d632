/* Blocks that are freed nearly in order, as a tree's are, lie within two words of the bitmap. Each
 * element of a vector divides one offset by the stride, and shifts a bit into those words. */
#include "vector.h"

#if VECTOR_BYTES > 0

constexpr size_t ELEMENTS = VECTOR_BYTES / sizeof(uint64_t);
typedef uint64_t vector __attribute__((vector_size(VECTOR_BYTES)));

#ifdef __x86_64__
#include <immintrin.h>
#include <sys/platform/x86.h>

#define WITH_VECTORS __attribute__((target("avx2,popcnt")))

bool mtp_has_vectors;

/* From libc, since a virtual machine takes long to answer the processor's own query. */
void mtp_vector_start()
{
    mtp_has_vectors = CPU_FEATURE_ACTIVE(AVX2);
}

WITH_VECTORS ALWAYS_INLINE vector multiply_low_halves(vector a, vector b)
{
    return (vector)_mm256_mul_epu32((__m256i)a, (__m256i)b);
}

WITH_VECTORS ALWAYS_INLINE vector shift_or_drop(vector bits, vector counts)
{
    return (vector)_mm256_sllv_epi64((__m256i)bits, (__m256i)counts);
}
#else
#include <arm_neon.h>

#define WITH_VECTORS

ALWAYS_INLINE vector multiply_low_halves(vector a, vector b)
{
    return (vector)vmull_u32(vmovn_u64((uint64x2_t)a), vmovn_u64((uint64x2_t)b));
}

ALWAYS_INLINE vector shift_or_drop(vector bits, vector counts)
{
    return (bits & (vector)(counts < WORD_BITS)) << (counts % WORD_BITS);
}
#endif

WITH_VECTORS ALWAYS_INLINE uint64_t join_elements(vector elements)
{
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (size_t element = 0; element < ELEMENTS; element++)
        bits |= elements[element];
    return bits;
}

struct group_bits {
    uint64_t low, high; /* of the 128 blocks from `base` */
    uint64_t strays;    /* by their place in the group: those that are none of these blocks */
};

WITH_VECTORS ALWAYS_INLINE struct group_bits bits_of_group(void *const *group, uintptr_t base,
                                                           const struct cut *cut)
{
    /* Rounded up, and so exact for a multiple of the stride. */
    const vector none = {}, reciprocals = none + ((cut->reciprocal >> (RECIPROCAL_BITS - 32)) + 1);
    static const uint64_t first_places[] = {1, 2, 4, 8};
    vector low = none, high = none, strays = none, places, addresses;
    memcpy(&places, first_places, sizeof places);
#pragma GCC unroll 8
    for (size_t i = 0; i < VECTOR_BLOCKS; i += ELEMENTS, places <<= ELEMENTS) {
        memcpy(&addresses, group + i, sizeof addresses);
        vector offsets = addresses - base,
               numbers = multiply_low_halves(offsets, reciprocals) >> 32;
        vector if_exact = (vector)(multiply_low_halves(numbers, none + cut->stride) == offsets) & 1;
        vector in_low = shift_or_drop(if_exact, numbers);
        vector in_high = shift_or_drop(if_exact, numbers - WORD_BITS);
        low |= in_low;
        high |= in_high;
        strays |= (vector)((in_low | in_high) == 0) & places;
    }
    return (struct group_bits){join_elements(low), join_elements(high), join_elements(strays)};
}

ALWAYS_INLINE bool are_all_in_span(const struct span *span, void *const *group, uint64_t places)
{
    for (; places != 0; places &= places - 1)
        if (!span_has(span, group[lowest_bit(places)]))
            return false;
    return true;
}

WITH_VECTORS NOINLINE size_t mtp_vector_give(struct span *span, const struct cut *shape,
                                             void *const *blocks, size_t count,
                                             struct block_range *range)
{
    const struct cut cut = *shape;
    struct block_range covered = *range;
    uintptr_t first = (uintptr_t)first_block_of(&span->run);
    size_t given = 0, last_pair = bitmap_bytes(&cut) / sizeof *span->bitmap - 2;
    for (; given + VECTOR_BLOCKS <= count; given += VECTOR_BLOCKS) {
        void *const *group = blocks + given;
        if (given > 0 && row_step(&cut, group) != 0)
            break;
        size_t middle =
            ((uintptr_t)group[VECTOR_BLOCKS / 2] - first) * cut.reciprocal >> RECIPROCAL_BITS;
        size_t word = min_size(excess(middle, WORD_BITS / 2) / WORD_BITS, last_pair);
        size_t start = word * WORD_BITS;
        uint64_t *words = span->bitmap + word;
        struct group_bits bits = bits_of_group(group, first + start * cut.stride, &cut);
        size_t last =
            start + (bits.high ? WORD_BITS + highest_bit(bits.high) : highest_bit(bits.low | 1));
        /* A block that comes twice leaves too few bits. */
        int found = __builtin_popcountll(bits.low) + __builtin_popcountll(bits.high) +
                    __builtin_popcountll(bits.strays);
        if (found != VECTOR_BLOCKS || (words[0] & bits.low) | (words[1] & bits.high) ||
            last >= span->capacity || !are_all_in_span(span, group, bits.strays))
            break;
        words[0] |= bits.low;
        words[1] |= bits.high;
        widen(&covered, start + (bits.low ? lowest_bit(bits.low) : WORD_BITS), last);
        for (; bits.strays != 0; bits.strays &= bits.strays - 1) {
            size_t index = span_set_bit(span, &cut, group[lowest_bit(bits.strays)]);
            widen(&covered, index, index);
        }
    }
    *range = covered;
    return given;
}

#endif
