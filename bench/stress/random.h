/* Seeded random numbers: a 64-bit linear congruential generator, of which the top half is used. */
#ifndef STRESS_RANDOM_H
#define STRESS_RANDOM_H

#include <stdint.h>

static inline uint32_t random_next(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 32);
}

static inline uint32_t random_below(uint64_t *state, uint32_t bound)
{
    return (uint32_t)((uint64_t)random_next(state) * bound >> 32);
}

static inline void random_shuffle(uint64_t *state, uint32_t *items, uint32_t count)
{
    for (; count > 1; count--) {
        uint32_t chosen = random_below(state, count);
        uint32_t last = items[count - 1];
        items[count - 1] = items[chosen];
        items[chosen] = last;
    }
}

#endif
