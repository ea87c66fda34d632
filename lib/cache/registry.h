/* The set of caches: a thread gets one at its first call, and gives it up as it exits. */
#ifndef MTP_REGISTRY_H
#define MTP_REGISTRY_H

#include "cache.h"

/* From outside the gate: gives this thread a cache. NULL if it has exited, during a fork, or
 * without memory. It then goes straight to the pool. */
struct cache *mtp_registry_join();
/* From outside the gate: gives up this thread's cache, if it has one, and it gets no other. */
void mtp_registry_leave(struct cache *cache);
size_t mtp_registry_thread_count();
/* That count may include dead threads. After this, it is 0 if it had no others. */
void mtp_registry_reap_until_one_lives();

/* While this lock is held, no cache is destroyed. */
void mtp_registry_lock();
bool mtp_registry_try_lock();
void mtp_registry_unlock();

/* ---- With the lock held ---- */

/* The caches that threads own. */
const struct ring *mtp_registry_caches();
/* Flushes what short-lived threads left for their successors. */
void mtp_registry_empty_unowned();
/* Does that, and retires every cache whose thread died without giving it up. */
void mtp_registry_reap();
/* The sum of all threads' ledgers, past and present. */
struct ledger mtp_registry_sum_ledgers();

/* ---- In a forked child ---- */

/* Empties and gives up the caches of the threads that are lost. */
void mtp_registry_mend();
void mtp_registry_orphan_others();
/* Last, from outside the gate, by the thread that forked: for others that were forking too. */
void mtp_registry_retire_lost_forkers();

#endif
