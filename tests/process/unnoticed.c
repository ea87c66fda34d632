/* MTPOOL_BACKGROUND=auto: when the thread starts and ends, and that nobody notices it. */
#include "stand_in.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LARGE_HEAP (24 * MIB)

static void do_nothing() {}

static void start()
{
    skip_if(SANITIZED || is_emulated(), "a tool has threads of its own");
    end_if_stuck();
    stand_in.seconds = 1000;
}

/* How many threads the library tries to start while this one makes a chain. */
static size_t starts_for(size_t bytes, struct link **chain)
{
    size_t before = calls_made(THREAD);
    *chain = chain_new(bytes, 128);
    return calls_made(THREAD) - before;
}

static size_t starts_for_a_large_heap()
{
    struct link *chain;
    size_t starts = starts_for(LARGE_HEAP, &chain);
    chain_free(chain);
    return starts;
}

/* The kernel lists a thread for a moment after it has been joined. */
static void await_thread_count(size_t count)
{
    while (number_in_file("/proc/self/status", "Threads:") != count)
        let_others_run();
}

static struct crowd start_with_the_thread()
{
    start();
    struct crowd other = crowd_park(1, do_nothing, nullptr);
    CHECK_EQ(starts_for_a_large_heap(), 1);
    await_background();
    return other;
}

/* ---- Starting ---- */

CASE(automatic, is_never_the_second_thread)
{
    start();
    CHECK_EQ(starts_for_a_large_heap(), 0);
    mtpool_trim(); /* or the heap may still be large while there are three threads */
    crowd_wake_and_join(crowd_park(2, churn, nullptr));
    await_thread_count(1);
    CHECK_EQ(starts_for_a_large_heap(), 0);
}

CASE(automatic, waits_for_a_heap_of_16_mib_and_sees_a_thread_that_never_allocates)
{
    start();
    crowd_park(1, do_nothing, nullptr);
    struct link *chain;
    CHECK_EQ(starts_for(12 * MIB, &chain), 0);
    CHECK_EQ(starts_for(8 * MIB, &chain), 1);
    CHECK_EQ(starts_for(8 * MIB, &chain), 0);
}

static struct link *large_chain;

static void free_then_allocate()
{
    size_t before = calls_made(THREAD);
    chain_free(large_chain);
    CHECK_EQ(calls_made(THREAD), before);
    CHECK_EQ(starts_for(LARGE_HEAP, &large_chain), 1);
}

CASE(automatic, is_started_by_an_allocation_and_never_by_a_free)
{
    start();
    CHECK(chain_new(LARGE_HEAP, 64));
    large_chain = chain_new(LARGE_HEAP, 128);
    crowd_wake_and_join(crowd_park(1, free_then_allocate, nullptr));
}

CASE(automatic, is_turned_off_by_off)
{
    struct crowd other = start_with_the_thread();
    set_option(MTPOOL_OPT_BACKGROUND, 0);
    await_thread_count(2);
    CHECK_LE(stats_now().retained_bytes, 8 * MIB);
    CHECK_EQ(starts_for_a_large_heap(), 0);
    set_option(MTPOOL_OPT_BACKGROUND, SIZE_MAX);
    starts_for_a_large_heap();
    await_thread_count(3);
    crowd_wake_and_join(other);
}

CASE(automatic, is_turned_off_by_the_basic_system_calls)
{
    start();
    set_option(MTPOOL_OPT_SYSCALLS, 1);
    crowd_park(1, churn, nullptr);
    CHECK_EQ(starts_for_a_large_heap(), 0);
}

static void count_as_one_thread_until_there_is_another()
{
    CHECK_EQ(starts_for_a_large_heap() + starts_for_a_large_heap(), 0);
    crowd_start(1, (void (*)(size_t))(void (*)())pause);
    CHECK_EQ(starts_for_a_large_heap(), 1);
}

CASE(automatic, leaves_a_forked_child_alone_until_that_starts_a_thread)
{
    start_with_the_thread();
    in_child(count_as_one_thread_until_there_is_another);
}

CASE(automatic, says_nothing_if_it_cannot_start_and_keeps_the_bound)
{
    start();
    crowd_park(1, do_nothing, nullptr);
    FILE *log = tmpfile();
    CHECK(log && dup2(fileno(log), STDERR_FILENO) >= 0);
    refuse_always(THREAD);
    chain_free(chain_new(64 * MIB, 128));
    CHECK_EQ(calls_made(THREAD), 1);
    CHECK_LE(stats_now().retained_bytes, 33 * MIB);
    CHECK(lseek(fileno(log), 0, SEEK_END) == 0);
}

/* ---- While it runs ---- */

static void start_it_from_a_peculiar_thread()
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){}) == 0);
    CHECK_EQ(starts_for_a_large_heap(), 1);
}

CASE(unnoticed, it_is_scheduled_like_the_process_and_not_like_its_starter)
{
    start();
    crowd_park(1, start_it_from_a_peculiar_thread, nullptr);
    await_background();
    pid_t thread = find_background_threads()->id;
    cpu_set_t mine, its;
    CHECK(sched_getaffinity(0, sizeof mine, &mine) == 0);
    CHECK(sched_getaffinity(thread, sizeof its, &its) == 0 && CPU_EQUAL(&mine, &its));

    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/sched", (int)thread);
    CHECK_EQ(number_in_file(path, "policy                                       :"), SCHED_OTHER);
}

CASE(unnoticed, it_has_a_small_stack)
{
    start();
    churn();
    size_t before = mapped_bytes();
    set_option(MTPOOL_OPT_BACKGROUND, 1);
    await_background();
    CHECK_LE(mapped_bytes(), before + MIB);
}

CASE(unnoticed, it_sleeps_with_no_timer_until_there_is_work)
{
    start_with_the_thread();
    for (int round = 0; round < 2; round++) {
        pass_ticks(6);
        CHECK_EQ(stats_now().committed_bytes, 0);
        wait_until_blocked(find_background_threads()->id);
        size_t waits = stand_in.timed_waits;
        pass_ticks(10);
        CHECK_EQ(stand_in.timed_waits, waits);
        chain_free(chain_new(4 * MIB, 64));
    }
}

/* ---- Ending ---- */

CASE(unnoticed, it_finishes_its_work_and_ends_when_one_other_thread_is_left)
{
    crowd_wake_and_join(start_with_the_thread());
    await_thread_count(2);
    pass_ticks(6);
    await_thread_count(1);
    CHECK_EQ(stats_now().committed_bytes, 0);
}

CASE(unnoticed, it_ends_even_if_that_thread_is_busy)
{
    crowd_wake_and_join(start_with_the_thread());
    await_thread_count(2);
    for (int tick = 0; tick < 4; tick++) {
        churn();
        pass_ticks(1);
    }
    await_thread_count(1);
}

static void check_exit_runs_on_a_thread_of_the_programs()
{
    CHECK(find_background_threads()->count == 0 || find_background_threads()->id != thread_id());
}

static pthread_t first_thread;

static void outlive_the_first_thread(size_t)
{
    churn();
    CHECK(pthread_join(first_thread, nullptr) == 0);
}

/* The clock stands still, so no tick can be what ends it. */
CASE(unnoticed, it_keeps_no_process_alive_after_pthread_exit)
{
    start();
    first_thread = pthread_self();
    crowd_start(1, outlive_the_first_thread);
    CHECK_EQ(starts_for_a_large_heap(), 1);
    pass_ticks(6);
    atexit(check_exit_runs_on_a_thread_of_the_programs);
    pthread_exit(nullptr);
}

static void start_it_and_exit()
{
    set_option(MTPOOL_OPT_BACKGROUND, 1);
    pthread_exit(nullptr);
}

CASE(unnoticed, it_does_not_wait_for_threads_that_a_fork_has_left_behind)
{
    start();
    churn();
    crowd_park(2, churn, nullptr);
    in_child(start_it_and_exit);
}

static pthread_key_t late_key;

/* No destructor of the library's can run after this. */
static void allocate_in_last_round(void *round)
{
    if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(late_key, (void *)((uintptr_t)round + 1));
        return;
    }
    CHECK(pthread_join(first_thread, nullptr) == 0);
    churn();
    set_option(MTPOOL_OPT_BACKGROUND, 1);
    pass_ticks(6);
    stand_in.seconds_per_wait = 1;
}

static void die_unannounced(size_t)
{
    CHECK(pthread_key_create(&late_key, allocate_in_last_round) == 0);
    pthread_setspecific(late_key, (void *)1);
}

CASE(unnoticed, it_ends_after_a_last_thread_that_tells_nobody)
{
    start();
    first_thread = pthread_self();
    crowd_start(1, die_unannounced);
    pthread_exit(nullptr);
}

CASE(unnoticed, it_ends_with_a_first_thread_that_never_allocated)
{
    start();
    set_option(MTPOOL_OPT_BACKGROUND, 1);
    pass_ticks(3);
    pthread_exit(nullptr);
}

CASE(unnoticed, a_child_that_ran_no_fork_handlers_can_exit)
{
    start();
    set_option(MTPOOL_OPT_BACKGROUND, 1);
    pass_ticks(3);
    int status;
    pid_t child = (pid_t)syscall(SYS_clone, (long)SIGCHLD, 0L, 0L, 0L, 0L);
    if (child == 0) {
        end_if_stuck();
        exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static struct link *strays;

static void free_and_leave_no_cache(size_t)
{
    chain_free(strays);
    CHECK_EQ(stats_now().threads, 1);
}

/* Those may be glibc's, after the last destructor. The first thread would not wait for ours. */
CASE(unnoticed, a_few_frees_make_no_cache_for_it_to_wait_on)
{
    start();
    strays = chain_new(100 * 64, 64);
    on_threads(1, free_and_leave_no_cache);
}

/* There nothing at all would tell the thread that the cache's owner has gone. */
CASE(unnoticed, in_debug_mode_no_number_of_frees_does)
{
    start();
    set_option(MTPOOL_OPT_DEBUG, 1);
    strays = chain_new(1000 * 64, 64);
    on_threads(1, free_and_leave_no_cache);
}
