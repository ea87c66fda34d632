/* The mix of sizes that a load asks for, as a deck that threads deal from at no cost. */
#ifndef STRESS_SIZES_H
#define STRESS_SIZES_H

#include <stdint.h>

constexpr int DECK_SIZES = 4096;
constexpr int LARGEST_SIZE = 16 << 20;

struct sizes {
    uint32_t deck[DECK_SIZES]; /* in rising order within each range, until a run shuffles it */
    uint32_t largest;
    double mean;
};

/* Takes "SIZE[-SIZE][:WEIGHT],...". False also if a weight is too small to get into the deck. */
bool sizes_parse(const char *text, struct sizes *sizes);

#endif
