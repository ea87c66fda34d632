/* Detached threads that never allocate. glibc frees their stacks' tables after their destructors,
 * and under its lock on stacks. With an argument, it first takes all the keys whose values lie in
 * a thread itself. */
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { THREADS = 12, STACK_BYTES = 8 << 20, KEYS_IN_A_THREAD = 32 };

static pthread_key_t key;
static pthread_barrier_t all_started;
static void *volatile kept;

static void take_keys(int argc)
{
    for (int i = 0; argc > 1 && i < KEYS_IN_A_THREAD; i++)
        pthread_key_create(&key, nullptr);
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(int) = take_keys;

static void *set_key(void *unused)
{
    pthread_setspecific(key, &key);
    return unused;
}

static void check_that_keys_leak_nothing()
{
    pthread_key_create(&key, nullptr);
    size_t before = mallinfo2().uordblks;
    for (int i = 0; i < 1000; i++) {
        pthread_t thread;
        pthread_create(&thread, nullptr, set_key, nullptr);
        pthread_join(thread, nullptr);
    }
    if (mallinfo2().uordblks > before + 100000)
        _exit(2);
}

static void *await_the_others(void *unused)
{
    pthread_barrier_wait(&all_started);
    return unused;
}

static nlink_t thread_count()
{
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 ? tasks.st_nlink - 2 : 0;
}

static void run_detached_threads()
{
    pthread_attr_t detached;
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&detached, STACK_BYTES);
    pthread_barrier_init(&all_started, nullptr, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&(pthread_t){}, &detached, await_the_others, nullptr);
}

static void grow_the_heap()
{
    for (int i = 0; i < 40000; i++)
        kept = malloc(1000);
}

static void check_this_is_the_first_thread()
{
    if (gettid() != getpid())
        _exit(3);
}

/* The background thread is due to start with the argument, and is running without it. */
int main(int argc, char **)
{
    alarm(30);
    check_that_keys_leak_nothing();
    grow_the_heap();
    run_detached_threads();
    if (argc == 1)
        grow_the_heap();
    pthread_barrier_wait(&all_started);
    while (thread_count() > (argc == 1 ? 2U : 1U))
        sched_yield();
    atexit(check_this_is_the_first_thread);
    pthread_exit(nullptr);
}
