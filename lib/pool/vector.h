/* Freeing 16 blocks of a span at once, in any order, where the processor can: with AVX2 or NEON. */
#ifndef MTP_VECTOR_H
#define MTP_VECTOR_H

#include "span.h"

constexpr size_t VECTOR_BLOCKS = 16;

#if defined(__x86_64__) && __has_include(<sys/platform/x86.h>)
#define VECTOR_BYTES 32
/* Set once, by the start of the pool. */
EXTERN bool mtp_has_vectors;
void mtp_vector_start();
#elif defined(__aarch64__) && defined(__LP64__)
#define VECTOR_BYTES 16
#define mtp_has_vectors true
#define mtp_vector_start() ((void)0)
#else
#define VECTOR_BYTES 0
#define mtp_has_vectors false
#define mtp_vector_start() ((void)0)
#endif

/* Sets the bits of blocks from the start of the array, a group at a time, and returns how many. It
 * stops before a group that starts a row, or leaves the span, or in which anything is amiss. Only
 * for when mtp_has_vectors is true. */
size_t mtp_vector_give(struct span *span, const struct cut *shape, void *const *blocks,
                       size_t count, struct block_range *range);

#endif
