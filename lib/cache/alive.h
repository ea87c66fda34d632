/* Finding the caches of threads that have died and told nobody.
 *
 * A thread whose first call comes in its last round of destructors exits without running ours. So
 * each thread holds its cache's robust mutex, `alive`, and one that can be taken marks a dead
 * owner. No thread ever touches another's TLS. The mutex is only ever tried, so it has no place in
 * the order of the locks. */
#ifndef MTP_ALIVE_H
#define MTP_ALIVE_H

#include "cache.h"

/* If not, the mutex is never taken. */
bool mtp_alive_is_watched();

void mtp_alive_init(struct cache *cache);
bool mtp_alive_take(struct cache *cache);
void mtp_alive_drop(struct cache *cache);
/* Takes the mutex of a cache that is in use, if its owner is dead. */
bool mtp_alive_take_from_dead(struct cache *cache);

/* A child does not inherit a robust mutex, so the thread that forks lets go of its own, and each
 * side takes it afresh. Meanwhile no thread counts as dead. These are for the outermost fork, and
 * `mine` may be NULL. */
void mtp_alive_before_fork(struct cache *mine);
void mtp_alive_after_fork(struct cache *mine);
bool mtp_alive_is_any_fork_under_way();
/* In the child, before the second of those. */
void mtp_alive_forget_other_forks();

#endif
