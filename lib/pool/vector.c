#include "vector.h"

#if MAY_HAVE_VECTORS
#include <immintrin.h>
#include <sys/platform/x86.h>

bool mtp_has_vectors;

/* From libc, since a virtual machine takes long to answer the processor's own query. */
void mtp_vector_start(void)
{
    mtp_has_vectors = CPU_FEATURE_ACTIVE(AVX2);
}

/* A block that is out of range, or that comes twice, leaves fewer than 16 bits. */
__attribute__((target("avx2,popcnt"))) bool mtp_vector_bits(void *const *blocks, uintptr_t base,
                                                            const struct cut *cut,
                                                            struct bitmap_pair *bits)
{
    const __m256i bases = _mm256_set1_epi64x((long long)base), ones = _mm256_set1_epi64x(1);
    const __m256i strides = _mm256_set1_epi64x(cut->stride), word = _mm256_set1_epi64x(WORD_BITS);
    /* Rounded up, and so exact for a multiple of the stride. */
    const __m256i reciprocals =
        _mm256_set1_epi64x((long long)(cut->reciprocal >> (RECIPROCAL_BITS - 32)) + 1);
    __m256i low = _mm256_setzero_si256(), high = low, errors = low;
#pragma GCC unroll 4
    for (size_t i = 0; i < VECTOR_BLOCKS; i += 4) {
        __m256i offsets = _mm256_sub_epi64(_mm256_loadu_si256((const void *)(blocks + i)), bases);
        __m256i places = _mm256_srli_epi64(_mm256_mul_epu32(offsets, reciprocals), 32);
        errors |= _mm256_mul_epu32(places, strides) ^ offsets;
        low |= _mm256_sllv_epi64(ones, places);
        high |= _mm256_sllv_epi64(ones, _mm256_sub_epi64(places, word));
    }
    __m256i halves = _mm256_unpacklo_epi64(low, high) | _mm256_unpackhi_epi64(low, high);
    __m128i both = _mm256_castsi256_si128(halves) | _mm256_extracti128_si256(halves, 1);
    memcpy(bits, &both, sizeof both);
    return _mm256_testz_si256(errors, errors) &&
           __builtin_popcountll(bits->words[0]) + __builtin_popcountll(bits->words[1]) ==
               VECTOR_BLOCKS;
}
#endif
