/* The global pool: batches of blocks go out of spans, and come back to them. */
#ifndef MTP_POOL_H
#define MTP_POOL_H

#include "limit.h"
#include "mark.h"
#include "shard.h"

/* How most blocks of a flush lay in memory. */
enum spread : uint8_t {
    TOGETHER,
    SCATTERED, /* few had a neighbour beside them in the batch */
    PINNING,   /* scattered, and in nearly empty spans, which cached blocks would keep alive */
};

/* Returns how many blocks it got, the lowest address last: fewer at the limit, or when the system
 * has no more. */
size_t mtp_pool_take(struct client *client, struct bucket *bucket, void **blocks, size_t count,
                     enum charge charge);
/* Reorders the array. Aborts on a block that is not out of this bucket. */
enum spread mtp_pool_give(struct client *client, struct bucket *bucket, void **blocks,
                          size_t count);
/* Moves a live block to the span that its bin is filling, if its own is sparse. Returns where it
 * is now. */
void *mtp_pool_compact(struct span *span, void *block);

/* Returns the block's span. Aborts unless a block of this bucket starts at this address. */
struct span *mtp_pool_check_block(const struct bucket *bucket, const void *block);
/* Whether the block is free in its span, or the span is gone. */
bool mtp_pool_holds(const struct bucket *bucket, const void *block);
size_t mtp_pool_blocks_out(const struct bucket *bucket);

#endif
