/* The C library and others call malloc at awkward times: after a thread's last destructor, and
 * under locks that fork takes. */
#include "../process/work.h"

#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

/* ---- Thread exit ---- */

static pthread_barrier_t all_started;

static void *allocate_nothing(void *unused)
{
    pthread_barrier_wait(&all_started);
    return unused;
}

static size_t threads_alive()
{
    return number_in_file("/proc/self/status", "Threads:");
}

/* glibc keeps 40 MiB of stacks. A detached thread that overfills that store frees the records of
 * older ones, as its first call and its very last act, and then its own stack is used again. */
CASE(detached_threads, end_on_reused_stacks)
{
    enum { AT_ONCE = 20 };
    end_if_stuck();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    pthread_barrier_init(&all_started, nullptr, AT_ONCE);
    size_t others = threads_alive();

    for (int round = 0; round < 20; round++) {
        pthread_t thread;
        for (int i = 0; i < AT_ONCE; i++)
            CHECK(pthread_create(&thread, &attributes, allocate_nothing, nullptr) == 0);
        while (threads_alive() > others)
            let_others_run();
        CHECK_EQ(stats_now().threads, 1);
    }
    pthread_attr_destroy(&attributes);
}

/* ---- Fork ---- */

static sem_t lock_is_held, fork_has_begun;

static void announce_fork()
{
    sem_post(&fork_has_begun);
}

static void allocate_much()
{
    chain_free(chain_new(MIB, 64));
}

/* The wait lets fork get as far as it can, which is to the lock that the caller holds. */
static void allocate_during_fork()
{
    sem_post(&lock_is_held);
    sem_wait(&fork_has_begun);
    wait_until_blocked(getpid());
    allocate_much();
}

static void fork_beside(void (*holder)(size_t number))
{
    end_if_stuck();
    sem_init(&lock_is_held, 0, 0);
    sem_init(&fork_has_begun, 0, 0);
    CHECK(pthread_atfork(announce_fork, nullptr, nullptr) == 0);
    struct crowd crowd = crowd_start(1, holder);
    sem_wait(&lock_is_held);
    in_child(allocate_much);
    crowd_join(crowd);
}

static pthread_mutex_t library_mutex = PTHREAD_MUTEX_INITIALIZER;

static thread_local int lock_depth; /* another case forks from within a fork */

static void lock_library()
{
    if (lock_depth++ == 0)
        pthread_mutex_lock(&library_mutex);
}

static void unlock_library()
{
    if (--lock_depth == 0)
        pthread_mutex_unlock(&library_mutex);
}

static void start_library()
{
    CHECK(pthread_atfork(lock_library, unlock_library, unlock_library) == 0);
}

/* Earlier than the constructor of any ordinary library, whatever the order of linking. */
__attribute__((section(".preinit_array"), used)) static void (*const early)() = start_library;

static void allocate_in_library(size_t)
{
    lock_library();
    allocate_during_fork();
    unlock_library();
}

CASE(fork, while_a_thread_allocates_under_an_earlier_handlers_mutex)
{
    fork_beside(allocate_in_library);
}

static ssize_t write_by_allocating(void *, const char *, size_t length)
{
    allocate_during_fork();
    return (ssize_t)length;
}

/* A flush of every stream holds the lock on their list. */
static void allocate_in_stdio(size_t)
{
    FILE *stream = fopencookie(nullptr, "w", (cookie_io_functions_t){.write = write_by_allocating});
    CHECK(stream && fputc('x', stream) == 'x');
    CHECK(fflush(nullptr) == 0);
    CHECK(fclose(stream) == 0);
}

CASE(fork, while_a_thread_allocates_under_the_locks_of_stdio)
{
    fork_beside(allocate_in_stdio);
}

static void run_a_command(size_t)
{
    FILE *command = popen("exit 0", "r"); /* NOLINT(cert-env33-c): popen is what is tested */
    CHECK(command && pclose(command) == 0);
}

/* A new thread has no cached block, so its popen needs the pool. */
static void run_a_command_on_a_new_thread(size_t number)
{
    on_threads(1 + number % 2, run_a_command);
}

/* From glibc 2.39, fork takes popen's lock after the handlers, and popen allocates under it once
 * for each pipe that is open. */
CASE(fork, while_threads_allocate_under_the_lock_of_popen)
{
    end_if_stuck();
    FILE *open_pipes[10];
    for (size_t i = 0; i < COUNT(open_pipes); i++)
        CHECK((open_pipes[i] = popen("exit 0", "r"))); /* NOLINT(cert-env33-c) */
    struct crowd crowd = crowd_repeat(3, run_a_command_on_a_new_thread);
    for (size_t i = 0; i < scaled(150); i++)
        in_child(churn);
    crowd_stop(crowd);
    for (size_t i = 0; i < COUNT(open_pipes); i++)
        pclose(open_pipes[i]);
}
