/* A cache's lists past the buckets, which it leases to the object pools that its thread uses. */
#ifndef MTP_LEASE_H
#define MTP_LEASE_H

#include "cache.h"

#define FIRST_OBJPOOL_LIST BUCKETS
/* An object pool's `cached_by` is NULL, the one cache that has a list for it, or this. */
#define MANY_CACHES ((void *)&mtp_key)

/* For the owner: finds or makes a list for an object pool, at `hint` or after it, and marks it with
 * `tag`. Returns 0 if all are taken. */
size_t mtp_lease_list(struct cache *cache, struct bucket *bucket, const void *tag, size_t hint);
/* For a cache whose thread is done with it: flushes the lists of all object pools, and lets go. */
void mtp_lease_end_all(struct cache *cache);
/* For any thread, with the cache's lock held: drops the lists of an object pool that no thread is
 * using. Their blocks are flushed, or else just forgotten. */
void mtp_lease_end(struct cache *cache, const struct bucket *bucket, bool flush);

#endif
