/* What the Criterion suites and the whole-process cases both need. */
#ifndef TESTS_COMMON_H
#define TESTS_COMMON_H

#include <mtpool.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT(array) (sizeof(array) / sizeof(array)[0])

#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) ||                               \
    __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED true
#else
#define SANITIZED false
#endif

/* A linear congruential step, then a mix: any seed will do, and each gives the same everywhere. */
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t bits = *state = *state * 6364136223846793005U + 1442695040888963407U;
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15U;
    return bits ^ bits >> 29;
}

static inline size_t random_below(uint64_t *state, size_t bound)
{
    return (size_t)(random_next(state) % bound);
}

/* Contents that depend on the seed and on the offset, so that both overlap and a shift show. */
void fill(void *block, size_t size, uint64_t seed);
bool holds(const void *block, size_t size, uint64_t seed);
bool is_zero(const void *block, size_t size);
/* As fill and holds, but past 2 KiB only at ever fewer places, so that any size is quick. The
 * places do not depend on the size. */
void stamp(void *block, size_t size, uint64_t seed);
bool has_stamp(const void *block, size_t size, uint64_t seed);
bool is_zero_where_stamped(const void *block, size_t size);

/* These two hide the value from the compiler, which would otherwise trust malloc's attributes. */
bool is_aligned(const void *block, size_t alignment);
size_t unknown(size_t value);

/* What the manual promises for a request of this size. */
size_t promised_alignment(size_t size);

mtpool_stats stats_now();

#ifdef __cplusplus
}
#endif

#endif
