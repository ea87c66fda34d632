#include "lock.h"

#include "os.h"

#include <assert.h>

/* A shard is held for about a microsecond, and a sleep costs many. */
#define TRIES_BEFORE_SLEEP 200

THREAD_LOCAL bool mtp_forking;

#ifdef MTP_CHECK_LOCKS
static THREAD_LOCAL unsigned ranks_held;

static void note_taken(const struct lock *lock)
{
    assert(ranks_held < 1U << lock->rank && !(ranks_held & 1U << RANK_SHARD));
    ranks_held |= 1U << lock->rank;
}

static void note_dropped(const struct lock *lock)
{
    assert(ranks_held & 1U << lock->rank);
    ranks_held &= ~(1U << lock->rank);
}
#else
#define note_taken(lock) ((void)0)
#define note_dropped(lock) ((void)0)
#endif

static void pause_cpu(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ __volatile__("isb");
#endif
}

bool mtp_try_lock(struct lock *lock)
{
    if (!mtp_forking && pthread_mutex_trylock(&lock->mutex) != 0)
        return false;
    note_taken(lock);
    return true;
}

bool mtp_lock(struct lock *lock)
{
    for (int tries = 0; tries < TRIES_BEFORE_SLEEP; tries++) {
        if (likely(mtp_try_lock(lock)))
            return tries > 0;
        pause_cpu();
    }
    pthread_mutex_lock(&lock->mutex);
    note_taken(lock);
    return true;
}

void mtp_unlock(struct lock *lock)
{
    note_dropped(lock);
    if (!mtp_forking)
        pthread_mutex_unlock(&lock->mutex);
}

void mtp_lock_for_fork(struct lock *lock, bool take)
{
    if (take)
        pthread_mutex_lock(&lock->mutex);
    else
        pthread_mutex_unlock(&lock->mutex);
}

/* ---- Waiting for what wakes nobody ---- */

static void back_off(int *tries)
{
    if (*tries < TRIES_BEFORE_SLEEP) {
        ++*tries;
        pause_cpu();
    } else {
        mtp_os_nap();
    }
}

void mtp_latch(struct latch *latch)
{
    for (int tries = 0; !try_latch(latch);)
        back_off(&tries);
}

static void await_empty(const struct gate *gate)
{
    for (int tries = 0; __atomic_load_n(&gate->inside, __ATOMIC_ACQUIRE) > 0;)
        back_off(&tries);
}

void mtp_gate_enter(struct gate *gate)
{
    mtp_lock(&gate->lock);
    __atomic_fetch_add(&gate->inside, 1, __ATOMIC_RELAXED);
    mtp_unlock(&gate->lock);
}

void mtp_gate_leave(struct gate *gate)
{
    __atomic_fetch_sub(&gate->inside, 1, __ATOMIC_RELEASE);
}

void mtp_gate_close(struct gate *gate)
{
    mtp_lock(&gate->lock);
    await_empty(gate);
}

void mtp_gate_open(struct gate *gate)
{
    mtp_unlock(&gate->lock);
}

void mtp_gate_close_for_fork(struct gate *gate, bool close)
{
    mtp_lock_for_fork(&gate->lock, close);
    if (close)
        await_empty(gate);
}
