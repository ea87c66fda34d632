/* Freeing 16 neighbouring blocks of a span at once, in any order, where the processor can. */
#ifndef MTP_VECTOR_H
#define MTP_VECTOR_H

#include "span.h"

#define VECTOR_BLOCKS 16

/* Two words of a span's bitmap. */
struct bitmap_pair {
    uint64_t words[2];
};

#if defined(__x86_64__) && __has_include(<sys/platform/x86.h>)
#define MAY_HAVE_VECTORS 1
/* Whether mtp_vector_bits may be called. Set once, by the start of the pool. */
EXTERN bool mtp_has_vectors;
void mtp_vector_start(void);
#else
#define MAY_HAVE_VECTORS 0
#define mtp_has_vectors false
#define mtp_vector_start() ((void)0)
#endif

/* The bits of the blocks, counted from the one at `base`. False unless all are different blocks
 * among the 128 from there. */
bool mtp_vector_bits(void *const *blocks, uintptr_t base, const struct cut *cut,
                     struct bitmap_pair *bits);

#endif
