/* Locks, and their order.
 *
 * A thread takes a lock only while it is inside the gate (gate.h), in rising rank, and never two of
 * one rank:
 *
 *   START     the first allocation, against a change of the settings that it fixes
 *   REGISTRY  the set of caches; held for the whole of a reclaim
 *   OBJPOOLS  a part of the roll of object pools, or the ring of those with lanes
 *   OBJPOOL   one pool's lanes, but for a single pop or push; or its objects on malloc
 *   CACHE     one thread's lists, but for its inline pop and push
 *   BUDGET    the ring of caches that hold some of the budget
 *   SHARD     its bins, and their spans
 *   ZONE      one shard's part of the page heap
 *   META      one shard's part of the allocator's own records
 *
 * A lane's latch has no rank, and is also taken outside the gate: see objpool/lanes.h.
 *
 * No user's code runs under any lock, nor does malloc. No call that maps, unmaps or advises on
 * memory runs under the last three. -DMTP_CHECKED asserts that, and the order. */
#ifndef MTP_LOCK_H
#define MTP_LOCK_H

#include "base.h"

#include <pthread.h>

enum rank {
    RANK_START,
    RANK_REGISTRY,
    RANK_OBJPOOLS,
    RANK_OBJPOOL,
    RANK_CACHE,
    RANK_BUDGET,
    RANK_SHARD,
    RANK_ZONE,
    RANK_META
};

/* All zeroes is unlocked, in glibc and in musl. */
struct lock {
    pthread_mutex_t mutex;
};

/* Atomic: how often a thread has gone to sleep for a lock, or at the gate. */
EXTERN size_t mtp_sleeps;

/* Returns whether it had to wait. */
bool mtp_lock(struct lock *lock, enum rank rank);
/* Tries for about as long as a running thread holds a lock. */
bool mtp_spin_for_lock(struct lock *lock, enum rank rank);
bool mtp_try_lock(struct lock *lock, enum rank rank);
void mtp_unlock(struct lock *lock, enum rank rank);

/* In a forked child: unlocks it, and says whether a thread that is gone had held it. */
bool mtp_lock_recover(struct lock *lock);

/* A lock for what one thread nearly always has to itself. It takes one atomic instruction, where a
 * mutex takes two, and wakes nobody: a thread that finds it held backs off. */
struct latch {
    bool is_held; /* atomic */
};

static inline bool latch_try(struct latch *latch)
{
    return likely(!__atomic_exchange_n(&latch->is_held, true, __ATOMIC_ACQUIRE));
}

void mtp_latch_wait(struct latch *latch);

static inline void latch_take(struct latch *latch)
{
    if (!latch_try(latch))
        mtp_latch_wait(latch);
}

static inline void latch_drop(struct latch *latch)
{
    __atomic_store_n(&latch->is_held, false, __ATOMIC_RELEASE);
}

/* As mtp_lock_recover. It writes only if it must, since a child's write copies a page. */
static inline bool latch_recover(struct latch *latch)
{
    bool was_held = PEEK(latch->is_held);
    if (was_held)
        latch_drop(latch);
    return was_held;
}

/* One turn of a loop that waits for what wakes nobody: it spins at first, and then naps. */
void mtp_back_off(int *tries);

/* In a checking build: whether this thread holds a lock of this rank, or above. */
bool mtp_holds_rank(enum rank rank);
#ifdef MTP_CHECKED
void mtp_note_taken(enum rank rank);
void mtp_note_dropped(enum rank rank);
#else
#define mtp_note_taken(rank) ((void)(rank))
#define mtp_note_dropped(rank) ((void)(rank))
#endif

#endif
