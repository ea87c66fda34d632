#include "lock.h"

#include "gate.h"
#include "os.h"

/* A shard is held for about a microsecond, and a sleep costs many. */
#define TRIES_BEFORE_SLEEP 200

_Alignas(CACHE_LINE) size_t mtp_sleeps;

#ifdef MTP_CHECKED
static THREAD_LOCAL unsigned ranks_held;

bool mtp_holds_rank(enum rank rank)
{
    return ranks_held >= 1U << rank;
}

static void note_taken(enum rank rank)
{
    ASSERT(mtp_gate_is_entered() && ranks_held < 1U << rank);
    ranks_held |= 1U << rank;
}

static void note_dropped(enum rank rank)
{
    ASSERT(ranks_held & 1U << rank);
    ranks_held &= ~(1U << rank);
}
#else
#define note_taken(rank) ((void)(rank))
#define note_dropped(rank) ((void)(rank))
#endif

static void pause_cpu(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ __volatile__("isb");
#endif
}

bool mtp_try_lock(struct lock *lock, enum rank rank)
{
    if (pthread_mutex_trylock(&lock->mutex) != 0)
        return false;
    note_taken(rank);
    return true;
}

bool mtp_spin_for_lock(struct lock *lock, enum rank rank)
{
    for (int tries = 0; tries < TRIES_BEFORE_SLEEP; tries++) {
        pause_cpu();
        if (mtp_try_lock(lock, rank))
            return true;
    }
    return false;
}

bool mtp_lock(struct lock *lock, enum rank rank)
{
    if (likely(mtp_try_lock(lock, rank)))
        return false;
    if (!mtp_spin_for_lock(lock, rank)) {
        ATOMIC_ADD(mtp_sleeps, 1);
        pthread_mutex_lock(&lock->mutex);
        note_taken(rank);
    }
    return true;
}

void mtp_unlock(struct lock *lock, enum rank rank)
{
    note_dropped(rank);
    pthread_mutex_unlock(&lock->mutex);
}

bool mtp_lock_recover(struct lock *lock)
{
    bool was_held = pthread_mutex_trylock(&lock->mutex) != 0;
    if (was_held)
        pthread_mutex_init(&lock->mutex, NULL);
    else
        pthread_mutex_unlock(&lock->mutex);
    return was_held;
}

void mtp_back_off(int *tries)
{
    if (*tries < TRIES_BEFORE_SLEEP) {
        ++*tries;
        pause_cpu();
    } else {
        ATOMIC_ADD(mtp_sleeps, 1);
        mtp_os_nap();
    }
}
