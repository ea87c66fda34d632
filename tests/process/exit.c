/* Threads and processes end, and go on allocating while they do. */
#include "work.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_key_t key;
static uintptr_t first_round_to_allocate;

/* Sanitizers drop their own record of a thread in the last round, and cannot follow it further. */
static const uintptr_t last_round = PTHREAD_DESTRUCTOR_ITERATIONS - SANITIZED;

static void destructor(void *value)
{
    uintptr_t round = (uintptr_t)value;
    if (round >= first_round_to_allocate)
        churn();
    if (round < last_round)
        pthread_setspecific(key, (void *)(round + 1));
}

/* The library's key is made first, so in each round its destructor has had its turn before ours. */
static void allocate_in_destructors_from(uintptr_t round)
{
    churn();
    first_round_to_allocate = round;
    CHECK(pthread_key_create(&key, destructor) == 0);
}

static void *arm_destructor(void *unused)
{
    pthread_setspecific(key, (void *)1);
    return unused;
}

static void churn_and_arm_destructor(size_t)
{
    churn();
    arm_destructor(nullptr);
}

static size_t cached_by_heir;

static void cache_one_block()
{
    void *block = door_alloc(80);
    cached_by_heir = unknown((uintptr_t)block);
    door_free(block);
}

static void check_the_cache_stays_gone(void *)
{
    /* The next thread inherits it, and must have it to itself. */
    struct crowd heir = crowd_park(1, cache_one_block, nullptr);
    void *block = door_alloc(80);
    CHECK(unknown((uintptr_t)block) != cached_by_heir);
    door_free(block);
    crowd_wake_and_join(heir);

    for (int i = 0; i < 2; i++) {
        CHECK_EQ(stats_now().threads, 1);
        check_nothing_live();
        warm_every_bucket();
    }
}

/* Seen from a later destructor: once a thread is dead, a census would clear up after it. */
CASE(exit, a_thread_gives_up_its_cache_for_good)
{
    churn();
    CHECK(pthread_key_create(&key, check_the_cache_stays_gone) == 0);
    on_threads(1, churn_and_arm_destructor);
    check_nothing_stranded();
}

CASE(exit, destructors_allocate_in_every_round_after_the_cache_is_gone)
{
    allocate_in_destructors_from(1);
    on_threads(scaled(200), churn_and_arm_destructor);
    CHECK_EQ(stats_now().threads, 1);
    check_nothing_stranded();
}

/* The thread's TLS is on this stack, so any later touch of it is a crash. */
static void run_on_a_stack_that_vanishes(void *(*body)(void *))
{
    size_t size = 2 * MIB;
    void *stack = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(stack != MAP_FAILED);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, size);
    pthread_t thread;
    CHECK(pthread_create(&thread, &attributes, body, nullptr) == 0);
    CHECK(pthread_join(thread, nullptr) == 0);
    pthread_attr_destroy(&attributes);
    CHECK(mmap(stack, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == stack);
}

CASE(exit, a_threads_first_call_comes_in_its_last_destructor_round)
{
    skip_if(is_emulated(), "qemu-user has no robust mutexes");
    skip_if(SANITIZED, "a sanitizer cannot follow a thread into its last round");
    allocate_in_destructors_from(last_round);
    for (int i = 0; i < 500; i++)
        run_on_a_stack_that_vanishes(arm_destructor);
    CHECK_LE(stats_now().peak_committed_bytes, 4 * MIB);
    check_nothing_stranded();
    CHECK_EQ(stats_now().threads, 1);
}

static struct link *freed_by_atexit, *freed_by_destructor;

static void free_at_exit()
{
    chain_free(freed_by_atexit);
    churn();
}

/* The lowest priority runs last: after the library's destructor, where that is linked in. */
__attribute__((destructor(101))) static void free_in_destructor()
{
    if (!freed_by_destructor)
        return;
    chain_free(freed_by_destructor);
    warm_every_bucket();
}

static void churn_and_trim(size_t number)
{
    churn();
    if (number == 0)
        mtpool_trim();
}

CASE(exit, while_threads_run_and_exit_hooks_free)
{
    static struct crowd never_joined;
    CHECK(atexit(free_at_exit) == 0);
    freed_by_atexit = chain_new(MIB, 32);
    freed_by_destructor = chain_new(MIB, 48);
    never_joined = crowd_repeat(4, churn_and_trim);
    CHECK(never_joined.members);
    warm_every_bucket();
}

static void *churn_until_cancelled(void *unused)
{
    pthread_cancel(pthread_self());
    for (int i = 0; i < 3; i++) {
        chain_free(chain_new(MIB, 64));
        mtpool_trim();
    }
    pthread_testcancel();
    return unused;
}

/* A trace line is a write, which is a cancellation point; but no allocation may be one. */
CASE(exit, a_thread_is_cancelled_while_tracing)
{
    int saved = dup(STDERR_FILENO);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    set_option(MTPOOL_OPT_TRACE, 1);
    for (int i = 0; i < 4; i++) {
        pthread_t thread;
        void *result;
        CHECK(pthread_create(&thread, nullptr, churn_until_cancelled, nullptr) == 0);
        CHECK(pthread_join(thread, &result) == 0);
        CHECK(result == PTHREAD_CANCELED);
    }
    set_option(MTPOOL_OPT_TRACE, 0);
    dup2(saved, STDERR_FILENO);
    warm_every_bucket();
    check_nothing_stranded();
}
