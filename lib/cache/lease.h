/* A lease: one cache's list for one object pool.
 *
 * Each pool has a number, and each cache a table from numbers to its leases, which grows as needed.
 * A pool knows its own leases, so counting or ending it concerns only the threads that used it. A
 * lease outlives its pool, closed, and serves the next pool that gets the number. */
#ifndef MTP_LEASE_H
#define MTP_LEASE_H

#include "cache.h"

constexpr size_t NO_LEASE_NUMBER = SIZE_MAX;

/* An object pool's side. */
struct leases {
    size_t number;       /* NO_LEASE_NUMBER if it never has lists */
    struct lease *first; /* atomic */
};

/* `cache` is the caller's, or NULL. If there is no number left, the pool does without. */
struct leases mtp_lease_begin(struct cache *cache);
/* For the owner: its list for this pool; NULL without memory. */
struct list *mtp_lease_list(struct cache *cache, struct leases *leases, struct bucket *bucket);
size_t mtp_lease_cached_blocks(const struct leases *leases);

/* For a pool that no thread is using. The second needs the first to have been done. */
void mtp_lease_close_all(struct leases *leases, enum leftovers leftovers);
void mtp_lease_end(struct cache *cache, struct leases *leases);

/* In a forked child: forgets the leases of the threads that are lost. */
void mtp_lease_keep_only_forking(struct leases *leases);

/* For a cache that is empty and that no thread owns. False if a pool still knows it, and then it
 * must not be destroyed. */
bool mtp_lease_free_all(struct cache *cache);

#endif
