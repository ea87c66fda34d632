#include "alive.h"

#include "../base/os.h"

static size_t forks_under_way; /* atomic */

/* Without lists there is little to reap; and a tool that checks the program would report a thread
 * that exits with a mutex held. */
bool mtp_alive_is_watched()
{
    return PEEK(mtp_caches_have_lists) && mtp_os_allows_robust_mutexes();
}

void mtp_alive_init(struct cache *cache)
{
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    if (mtp_alive_is_watched())
        pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&cache->alive, &robust);
    pthread_mutexattr_destroy(&robust);
}

bool mtp_alive_take(struct cache *cache)
{
    int error = mtp_alive_is_watched() ? pthread_mutex_trylock(&cache->alive) : EBUSY;
    if (error == EOWNERDEAD)
        error = pthread_mutex_consistent(&cache->alive);
    return error == 0;
}

void mtp_alive_drop(struct cache *cache)
{
    if (mtp_alive_is_watched())
        pthread_mutex_unlock(&cache->alive);
}

bool mtp_alive_take_from_dead(struct cache *cache)
{
    if (mtp_alive_is_any_fork_under_way() || !mtp_alive_take(cache))
        return false;
    if (!mtp_alive_is_any_fork_under_way())
        return true;
    mtp_alive_drop(cache);
    return false;
}

void mtp_alive_before_fork(struct cache *mine)
{
    __atomic_fetch_add(&forks_under_way, 1, __ATOMIC_SEQ_CST);
    if (mine) {
        POKE(mine->is_forking, true);
        mtp_alive_drop(mine);
    }
}

void mtp_alive_after_fork(struct cache *mine)
{
    /* Another thread may have it for a moment, until it sees that there is a fork. */
    for (int tries = 0; mine && mtp_alive_is_watched() && !mtp_alive_take(mine);)
        mtp_back_off(&tries);
    if (mine)
        POKE(mine->is_forking, false);
    __atomic_fetch_sub(&forks_under_way, 1, __ATOMIC_SEQ_CST);
}

bool mtp_alive_is_any_fork_under_way()
{
    return __atomic_load_n(&forks_under_way, __ATOMIC_SEQ_CST) > 0;
}

void mtp_alive_forget_other_forks()
{
    POKE(forks_under_way, 1);
}
