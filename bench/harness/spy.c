/* Counts calls of malloc, and how often and how long each rank of mtpool's locks is held. */
#include "spy.h"

#include <dlfcn.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "lock.h"

/* Threads spread over several tallies, so that the spy adds no contention of its own. */
enum { RANKS = RANK_META + 1, TALLIES = 64, GLIBC_ROBUST_KIND = 16 };

static const char *const rank_names[RANKS] = {
    [RANK_START] = "start", [RANK_REGISTRY] = "registry", [RANK_CACHE] = "cache",
    [RANK_LANES] = "lanes", [RANK_SUPPLY] = "supply",     [RANK_GATE] = "gate",
    [RANK_SHARD] = "shard", [RANK_CHUNK] = "chunk",       [RANK_META] = "meta",
};

static struct tally {
    alignas(128) atomic_ullong mallocs;
    atomic_ullong acquisitions[RANKS], held_ns[RANKS];
} tallies[TALLIES];

static atomic_bool watching;
static THREAD_LOCAL uint64_t taken_ns[RANKS]; /* a thread never holds two locks of one rank */

static struct tally *my_tally(void)
{
    static atomic_uint threads;
    static THREAD_LOCAL struct tally *mine;
    if (!mine)
        mine = &tallies[threads++ % TALLIES];
    return mine;
}

void spy_watch(bool on)
{
    watching = on;
}

void *__libc_malloc(size_t size);
void *malloc(size_t size);

void *malloc(size_t size)
{
    if (watching)
        my_tally()->mallocs++;
    return __libc_malloc(size);
}

static uint64_t clock_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

/* The workloads have no mutex of their own, so each is the start of a struct lock, but for the
 * robust one by which a thread shows that it lives. */
static uint64_t *taken_at(const pthread_mutex_t *mutex)
{
    bool robust = mutex->__data.__kind & GLIBC_ROBUST_KIND;
    return robust ? NULL : &taken_ns[((const struct lock *)mutex)->rank];
}

typedef int mutex_call(pthread_mutex_t *mutex);

static int call_real(mutex_call *_Atomic *real, const char *name, pthread_mutex_t *mutex)
{
    if (!*real)
        *real = (mutex_call *)(uintptr_t)dlsym(RTLD_NEXT, name);
    return (*real)(mutex);
}

static int note_taking(pthread_mutex_t *mutex, int error)
{
    if (!error && watching && taken_at(mutex))
        *taken_at(mutex) = clock_ns();
    return error;
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    static mutex_call *_Atomic real;
    return note_taking(mutex, call_real(&real, __func__, mutex));
}

int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    static mutex_call *_Atomic real;
    return note_taking(mutex, call_real(&real, __func__, mutex));
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    static mutex_call *_Atomic real;
    uint64_t *taken = taken_at(mutex);
    uint64_t released_ns = clock_ns();
    int error = call_real(&real, __func__, mutex);
    if (taken && *taken) {
        my_tally()->acquisitions[taken - taken_ns]++;
        my_tally()->held_ns[taken - taken_ns] += released_ns - *taken;
        *taken = 0;
    }
    return error;
}

__attribute__((destructor)) static void report_tallies(void)
{
    for (struct tally *tally = tallies + 1; tally < tallies + TALLIES; tally++) {
        tallies->mallocs += tally->mallocs;
        for (int rank = 0; rank < RANKS; rank++) {
            tallies->acquisitions[rank] += tally->acquisitions[rank];
            tallies->held_ns[rank] += tally->held_ns[rank];
        }
    }
    printf("mallocs %llu\n", tallies->mallocs);
    for (int rank = 0; rank < RANKS; rank++) {
        printf("%s_acquisitions %llu\n", rank_names[rank], tallies->acquisitions[rank]);
        printf("%s_held_ns %llu\n", rank_names[rank], tallies->held_ns[rank]);
    }
}
