/* Buckets, and the shards that their spans are spread over.
 *
 * A bucket is a block size. It keeps its spans in a bin in each shard, and the shard's lock guards
 * them. An object pool is one more bucket, with bins of its own. */
#ifndef MTP_SHARD_H
#define MTP_SHARD_H

#include "../base/cpu.h"
#include "../base/lock.h"
#include "../pages/retain.h"
#include "span.h"

constexpr size_t OBJPOOL_BINS = 8;

struct bin {
    /* The span that was last full comes first, and swept ones last. So refills keep to pages that
     * are warm, and the others grow old. */
    struct ring partial;
    struct ring full;    /* kept only for an object pool, whose reset must find them */
    struct ring spares;  /* see spares.h */
    uint32_t span_count; /* with those that are away or spare; atomic */
    uint32_t lender;     /* atomic: the shard to borrow from next */
    size_t free_blocks;  /* in `partial`; others peek at it */
    size_t blocks_out;   /* taken less returned, which wraps if spans have been borrowed */
};

/* How spans are laid out, for a caller that keeps something between blocks or in free ones. */
struct span_style {
    size_t stride_factor;
    /* If not NULL, it is called on each span whose blocks are all free, and none is ever swept. */
    void (*fill)(const struct span *span, bool is_new);
};

struct bucket {
    struct cut cut;
    uint32_t size;   /* less than the stride, if blocks are guarded */
    uint32_t number; /* 0 for an object pool */
    uint32_t span_bytes;
    uint16_t piece_shift;     /* see idle.h */
    uint16_t fewest_in_piece; /* with fewer free blocks, a span has no idle piece */
    void (*fill)(const struct span *span, bool is_new);

    /* For an object pool. */
    struct bin *bins;    /* bins[i] is in shard i */
    uint32_t bin_count;  /* a power of two */
    uint32_t spans_kept; /* by the first bin, even when empty: its `initial` objects */
    /* Every free object outside its span has a mark, even if it has never been used. So a forked
     * child can tell exactly which are live, as destructors and a bound need. */
    bool marks_all;
};

struct tally {
    size_t refills, flushes;
};

struct shard {
    alignas(2 * CACHE_LINE) struct lock lock;
    struct gauge in_use;
    struct stock stock;          /* idle pieces */
    struct ring with_idle_pages; /* spans, by their idle_lap */
    struct ring spares;          /* the same, for those that are spare */
    size_t spare_bytes;          /* others peek at it */
    size_t lock_waits;
    /* By bucket number. Object pools share the tally of number 0. */
    struct {
        alignas(CACHE_LINE) struct bin bin;
        struct tally tally;
    } buckets[BUCKETS];
};

EXTERN struct bucket mtp_buckets[BUCKETS];
EXTERN struct shard *mtp_shards[MAX_SHARDS];

static inline void shard_lock(size_t shard)
{
    if (mtp_lock(&mtp_shards[shard]->lock, RANK_SHARD))
        mtp_shards[shard]->lock_waits++;
}

static inline void shard_unlock(size_t shard)
{
    mtp_unlock(&mtp_shards[shard]->lock, RANK_SHARD);
}

static inline bool is_objpool(const struct bucket *bucket)
{
    return bucket->number == 0;
}

/* The bucket has a bin in each shard below this number. */
static inline size_t shards_of(const struct bucket *bucket)
{
    return is_objpool(bucket) ? min_size(bucket->bin_count, mtp_shard_count()) : mtp_shard_count();
}

static inline struct bin *bin_in(const struct bucket *bucket, size_t shard)
{
    return is_objpool(bucket) ? &bucket->bins[shard]
                              : &mtp_shards[shard]->buckets[bucket->number].bin;
}

static inline struct tally *tally_in(const struct bucket *bucket, size_t shard)
{
    return &mtp_shards[shard]->buckets[bucket->number].tally;
}

/* Sets up the shards, and the plain buckets. */
void mtp_bucket_start(struct span_style style);
/* A bucket for an object pool, but for its bins. */
struct bucket mtp_bucket_for(size_t size, struct span_style style);

#endif
