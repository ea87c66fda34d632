/* The live blocks that the heap profile has sampled, by address. No call takes a lock.
 *
 * The table has a fixed size. Where a new sample finds no room, it and an old one become one, with
 * the weight of both, and with the block and stack of either in proportion to its weight. So the
 * estimates get coarser, and stay unbiased. */
#ifndef MTP_SAMPLES_H
#define MTP_SAMPLES_H

#include "stack.h"

struct sample {
    size_t weight; /* the bytes that it stands for */
    size_t size;
    size_t depth;
    const void *frames[DEEPEST_STACK];
};

constexpr size_t SAMPLE_SET_BITS = 12;
constexpr size_t SAMPLE_SETS = (size_t)1 << SAMPLE_SET_BITS;
constexpr size_t SAMPLE_WAYS = 8;

/* For each set, a bit for each way that is in use. Small, since every free reads it. Atomic. */
EXTERN unsigned char mtp_sample_ways[SAMPLE_SETS];

static inline size_t sample_set_of(const void *block)
{
    return (size_t)((uint64_t)(uintptr_t)block * HASH_MULTIPLIER >> (64 - SAMPLE_SET_BITS));
}

static inline bool may_be_sampled(const void *block)
{
    return PEEK(mtp_sample_ways[sample_set_of(block)]) != 0;
}

/* `owner` names the block's object pool, or is NULL. */
void mtp_samples_add(const void *block, const void *owner, const struct sample *sample,
                     uint64_t random_bits);
bool mtp_samples_have(const void *block);
void mtp_samples_remove(const void *block);
void mtp_samples_remove_owned(const void *owner);
void mtp_samples_remove_all();
/* Copies the next sample from *place on, which starts at 0. False after the last. */
bool mtp_samples_next(size_t *place, struct sample *sample);

#endif
