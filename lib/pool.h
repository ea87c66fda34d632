/* The global pool: batches of blocks go out of spans, and come back to them.
 *
 * A bucket is a block size with its spans, which it keeps in a bin in each shard. An object pool is
 * one more bucket. */
#ifndef MTP_POOL_H
#define MTP_POOL_H

#include "batch.h"
#include "limit.h"
#include "pagemap.h"
#include "shard.h"

/* Guarded by its shard's lock. */
struct bin {
    struct ring partial; /* the longest waiting first: it has gathered the most free blocks */
    struct ring full;
    struct shard *shard;
    struct bucket *bucket;
    uint32_t partial_count; /* others peek at it */
    uint32_t span_count;
    size_t blocks_out;
};

struct bucket {
    struct cut cut;
    uint32_t size;   /* less than the stride in debug mode */
    uint32_t number; /* 0 for an object pool */
    uint32_t bin_count, first_shard;
    bool is_reserved;  /* an object pool with `initial` objects */
    size_t spans_kept; /* by the first bin, even when empty */
    struct bin *bins;  /* bins[i] is in shard first_shard + i, wrapping round */
    void *cached_by;   /* for the layer that gives it lists */
};

EXTERN struct bucket mtp_buckets[BUCKETS];

void mtp_pool_start(void);
void mtp_pool_init_bucket(struct bucket *bucket, size_t size, struct bin *bins, size_t bin_count,
                          size_t first_shard);

/* Returns how many blocks it got, the lowest address last: fewer at the limit, or when the system
 * has no more. */
size_t mtp_pool_take(struct ledger *ledger, struct bucket *bucket, void **blocks, size_t count,
                     enum charge charge);
/* Reorders the array. Aborts on a block that is not out of this bucket. */
enum spread mtp_pool_give(struct ledger *ledger, struct bucket *bucket, void **blocks,
                          size_t count);

/* The bucket of a block in a span. Aborts if the span serves none. */
static inline struct bucket *bucket_of(const struct span *span, const void *block)
{
    const struct bin *bin = PEEK(span->bin);
    if (unlikely(!bin))
        mtp_report_misuse(DOUBLE_FREE, block);
    return bin->bucket;
}

/* Returns the block's span. Aborts unless the block lies in this bucket. */
struct span *mtp_pool_check_bucket(const struct bucket *bucket, const void *block);
/* Aborts, too, unless the block is out of the pool. */
void mtp_pool_check_out(const struct bucket *bucket, const void *block);
size_t mtp_pool_blocks_out(const struct bucket *bucket);

/* ---- Whole spans, for object pools ---- */

/* Adds a span to the first bin, and returns it; or NULL. */
struct span *mtp_pool_add_span(struct bucket *bucket, bool dense);
/* Moves every span to the ring, and counts its blocks as returned. Returns how many were out. */
size_t mtp_pool_evacuate(struct ledger *ledger, struct bucket *bucket, struct ring *spans);
/* Makes those spans empty: the bucket takes back what it keeps, and its shard the rest. */
void mtp_pool_recycle(struct bucket *bucket, struct ring *spans);

#endif
