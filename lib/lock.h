/* Locks, and their order.
 *
 * A thread takes locks in rising rank, and never two of one rank:
 *
 *   START     the first allocation, against a change of the settings that it fixes
 *   REGISTRY  the set of caches; held for the whole of a reclaim
 *   CACHE     one thread's lists, but for its inline pop and push
 *   LANES     the set of bounded object pools
 *   (latches) the search for such a pool's last objects; then one of its lanes
 *   SUPPLY    the right to commit more spans for a shard
 *   SHARD     its bins, their spans' bitmaps, and its empty spans
 *   GATE      the start of a mapping or a release
 *   CHUNK     which spans are committed
 *   META      the allocator's own records
 *
 * A shard's lock is the one that threads contend for, so nothing is taken under it, and no system
 * call is made. No user's code runs under any lock, nor does malloc.
 *
 * Fork is the exception. It takes every lock, in order, and then lets the forking thread through
 * them all, because other fork handlers may allocate.
 *
 * -DMTP_CHECK_LOCKS asserts the order. */
#ifndef MTP_LOCK_H
#define MTP_LOCK_H

#include "base.h"

#include <pthread.h>

enum rank {
    RANK_START,
    RANK_REGISTRY,
    RANK_CACHE,
    RANK_LANES,
    RANK_SUPPLY,
    RANK_SHARD,
    RANK_GATE,
    RANK_CHUNK,
    RANK_META
};

struct lock {
    pthread_mutex_t mutex;
    enum rank rank;
};

#define LOCK_INIT(rank)                                                                            \
    {                                                                                              \
        PTHREAD_MUTEX_INITIALIZER, rank                                                            \
    }

/* Set while this thread holds every lock. */
EXTERN THREAD_LOCAL bool mtp_forking;

/* Returns whether it had to wait. */
bool mtp_lock(struct lock *lock);
bool mtp_try_lock(struct lock *lock);
void mtp_unlock(struct lock *lock);

/* Takes or drops a lock for fork. Each layer that has locks has a call of the same shape. */
void mtp_lock_for_fork(struct lock *lock, bool take);

/* Lets any number of threads in, until one closes it and waits for them to leave. Not a read-write
 * lock, which a forked child cannot unlock. */
struct gate {
    struct lock lock;
    size_t inside; /* atomic */
};

#define GATE_INIT                                                                                  \
    {                                                                                              \
        LOCK_INIT(RANK_GATE), 0                                                                    \
    }

void mtp_gate_enter(struct gate *gate);
void mtp_gate_leave(struct gate *gate);
void mtp_gate_close(struct gate *gate);
void mtp_gate_open(struct gate *gate);
void mtp_gate_close_for_fork(struct gate *gate, bool close);

/* A lock for what is nearly always free, and has a neighbour to try when it is not. It costs less
 * than a mutex, since it wakes nobody: those who must wait poll. */
struct latch {
    bool held;
};

ALWAYS_INLINE bool try_latch(struct latch *latch)
{
    return likely(!__atomic_exchange_n(&latch->held, true, __ATOMIC_ACQUIRE)) || mtp_forking;
}

static inline void unlatch(struct latch *latch)
{
    __atomic_store_n(&latch->held, mtp_forking, __ATOMIC_RELEASE);
}

void mtp_latch(struct latch *latch);

#endif
