#include "lock.h"

#include "gate.h"
#include "os.h"

/* A shard is held for about a microsecond, and a sleep costs many. */
constexpr int TRIES_BEFORE_SLEEP = 200;

alignas(CACHE_LINE) size_t mtp_sleeps;

#ifdef MTP_CHECKED
static THREAD_LOCAL unsigned ranks_held;

bool mtp_holds_rank(enum rank rank)
{
    return ranks_held >= 1U << rank;
}

void mtp_note_taken(enum rank rank)
{
    ASSERT(mtp_gate_is_entered() && ranks_held < 1U << rank);
    ranks_held |= 1U << rank;
}

void mtp_note_dropped(enum rank rank)
{
    ASSERT(ranks_held & 1U << rank);
    ranks_held &= ~(1U << rank);
}
#endif

static void pause_cpu()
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
    mtp_note_taken(rank);
    return true;
}

COLD bool mtp_spin_for_lock(struct lock *lock, enum rank rank)
{
    for (int tries = 0; tries < TRIES_BEFORE_SLEEP; tries++) {
        pause_cpu();
        if (mtp_try_lock(lock, rank))
            return true;
    }
    return false;
}

COLD static void wait_for_lock(struct lock *lock, enum rank rank)
{
    if (!mtp_spin_for_lock(lock, rank)) {
        ATOMIC_ADD(mtp_sleeps, 1);
        pthread_mutex_lock(&lock->mutex);
        mtp_note_taken(rank);
    }
}

bool mtp_lock(struct lock *lock, enum rank rank)
{
    if (likely(mtp_try_lock(lock, rank)))
        return false;
    wait_for_lock(lock, rank);
    return true;
}

void mtp_unlock(struct lock *lock, enum rank rank)
{
    mtp_note_dropped(rank);
    pthread_mutex_unlock(&lock->mutex);
}

bool mtp_lock_recover(struct lock *lock)
{
    bool was_held = pthread_mutex_trylock(&lock->mutex) != 0;
    if (was_held)
        pthread_mutex_init(&lock->mutex, nullptr);
    else
        pthread_mutex_unlock(&lock->mutex);
    return was_held;
}

COLD void mtp_latch_wait(struct latch *latch)
{
    for (int tries = 0; PEEK(latch->is_held) || !latch_try(latch);)
        mtp_back_off(&tries);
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
