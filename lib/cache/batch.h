/* How large a list's batch should be. Policy alone: it follows the list's misses, and touches
 * nothing else. */
#ifndef MTP_BATCH_H
#define MTP_BATCH_H

#include "../pool/pool.h"

enum miss { RAN_DRY, RAN_OVER };

/* A list's recent misses. */
struct demand {
    uint8_t misses; /* since the batch last changed */
    uint8_t streak; /* how many in a row were of the last kind */
    bool ran_over;  /* that kind */
    uint8_t spread; /* the enum spread of the last flush, until it has been acted on */
};

/* The batch of a new list. */
size_t mtp_batch_first(size_t block_size, bool of_objpool);
/* Notes a miss, and returns the batch that the list should have now. */
size_t mtp_batch_follow(struct demand *demand, enum miss miss, size_t batch, size_t block_size);
/* How many scattered blocks a full list keeps, so that no one flush takes long. */
size_t mtp_batch_to_keep(size_t count, size_t batch);
/* Whether blocks are passing through the list in one direction, far more than it could hold. */
bool mtp_batch_is_streaming(const struct demand *demand);

#endif
