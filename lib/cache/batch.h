/* How large a list's batch should be. Policy alone: it follows the list's misses, and touches
 * nothing else. The batch is reviewed after every few misses, or after each one while the blocks
 * pin spans or stream in scattered. */
#ifndef MTP_BATCH_H
#define MTP_BATCH_H

#include "../pool/pool.h"

/* Fewer would leave long lists with a thread that works once and then parks. */
constexpr size_t MISSES_PER_REVIEW = 8;
constexpr size_t STREAMING_MISSES = 16;

enum miss : uint8_t { RAN_DRY, RAN_OVER };

/* A list's recent misses. */
struct demand {
    uint8_t misses; /* since the last review */
    enum miss last;
    uint8_t streak;     /* how many in a row were of that kind */
    enum spread spread; /* of the last flush */
    bool has_swung;     /* since the last review, a short streak has ended */
};

/* Whether blocks are passing through the list in one direction, far more than it could hold. */
static inline bool is_streaming(const struct demand *demand)
{
    return demand->streak > STREAMING_MISSES;
}

static inline void note_miss(struct demand *demand, enum miss miss)
{
    if (demand->last != miss) {
        demand->has_swung |= !is_streaming(demand);
        demand->last = miss;
        demand->streak = 0;
    }
    demand->streak = (uint8_t)(demand->streak + !is_streaming(demand));
    demand->misses++;
}

static inline bool is_review_due(const struct demand *demand)
{
    return demand->misses >= MISSES_PER_REVIEW || demand->spread == PINNING ||
           (demand->spread == SCATTERED && is_streaming(demand));
}

/* The batch of a new list. */
size_t mtp_batch_first(size_t block_size, bool of_objpool);
/* Returns the batch that the list should have now. */
size_t mtp_batch_review(struct demand *demand, size_t batch, size_t block_size);
/* How many scattered blocks a full list keeps, so that no one flush takes long. */
size_t mtp_batch_to_keep(size_t count, size_t batch);

#endif
