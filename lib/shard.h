/* Shards: the locks that the pool is split into, by CPU, and the empty spans that each keeps.
 *
 * An empty span serves any bucket next. It stays with the shard that last used it, whose CPU may
 * still have it in cache, until another shard would otherwise have to commit more, or until it is
 * beyond the reserve and goes back to the system. */
#ifndef MTP_SHARD_H
#define MTP_SHARD_H

#include "lock.h"
#include "sizes.h"
#include "span.h"

struct tally {
    size_t refills, flushes;
    size_t bytes_out; /* live or cached */
};

/* Guarded by its lock. Others peek at empty_count to see whether the lock is worth taking. */
struct shard {
    _Alignas(2 * CACHE_LINE) struct lock lock;
    struct ring empty; /* the warmest first */
    size_t empty_count;
    size_t reserve;      /* empty spans that it may keep */
    size_t fewest, most; /* of empty_count, since the reserve last decayed */
    size_t lock_waits;
    struct lock supply;            /* not guarded by the lock, but taken before it */
    struct tally tallies[BUCKETS]; /* by bucket number; object pools share number 0 */
};

EXTERN struct shard mtp_shards[];
EXTERN size_t mtp_grown_reserves; /* atomic */

void mtp_shard_start(void);
/* 0 until then. */
size_t mtp_shard_count(void);
/* The number of this CPU's shard. */
size_t mtp_shard_here(void);

static inline void shard_lock(struct shard *shard)
{
    if (mtp_lock(&shard->lock))
        shard->lock_waits++;
}

/* Unlocks, then releases what is beyond the reserve. */
void mtp_shard_unlock(struct shard *shard);
/* Under its lock. */
void mtp_shard_keep(struct shard *shard, struct span *span);

/* An empty span, or NULL: the shard's own or another's; and one newly committed. */
struct span *mtp_shard_reuse(struct shard *shard);
struct span *mtp_shard_commit(struct shard *shard, bool dense);

/* Lets the reserves decay, if it is time. Nothing else will, so slow paths call this. Returns
 * whether it was. */
bool mtp_shard_tick(uint64_t now);
/* Whether any reserve has grown, so that memory is waiting on those ticks. */
static inline bool shard_awaits_ticks(void)
{
    return PEEK(mtp_grown_reserves) > 0;
}

/* Releases every empty span. */
void mtp_shard_release_all(void);

void mtp_shard_lock_for_fork(bool take);

#endif
