/* Other code takes its own locks around fork, and calls the library under them. So a thread that
 * meets a fork in progress must never wait for it. */
#include "fork_hooks.h"
#include "work.h"

#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void (*in_mid_fork)();

static void prepare()
{
    void (*event)() = in_mid_fork;
    in_mid_fork = nullptr;
    if (event)
        event();
}

static void add_hook()
{
    CHECK(pthread_atfork(prepare, nullptr, nullptr) == 0);
}

RUN_BEFORE_THE_LIBRARY(add_hook)

static sem_t ready, may_start, finished, may_exit;
static void (*prelude)(), (*errand)();
static struct link *from_before, *from_during;
static mtpool_objpool *pools[2];

static void run_errand(size_t)
{
    prelude();
    sem_post(&ready);
    sem_wait(&may_start);
    errand();
    sem_post(&finished);
    sem_wait(&may_exit); /* an exit during the fork could tear the heap, as in torn_fork.c */
}

/* As a handler does that wants a mutex which the other thread holds. */
static void wait_for_the_errand()
{
    sem_post(&may_start);
    sem_wait(&finished);
}

static void clear_up()
{
    warm_every_bucket();
    chain_free(from_before);
    chain_free(from_during);
    for (size_t i = 0; i < COUNT(pools); i++)
        mtpool_objpool_destroy(pools[i]);
    check_nothing_stranded();
}

static void fork_around(void (*first)(), void (*calls)())
{
    skip_if(SANITIZED, "a sanitizer stops other threads during a fork");
    end_if_stuck();
    prelude = first;
    errand = calls;
    sem_init(&ready, 0, 0);
    sem_init(&may_start, 0, 0);
    sem_init(&finished, 0, 0);
    sem_init(&may_exit, 0, 0);
    struct crowd other = crowd_start(1, run_errand);
    sem_wait(&ready);
    in_mid_fork = wait_for_the_errand;
    in_child(clear_up);
    sem_post(&may_exit);
    crowd_join(other);
    clear_up();
}

static void do_nothing() {}

static void allocate_and_free()
{
    chain_free(chain_new(MIB, 48));
    from_during = chain_new(MIB, 64);
    chain_free(from_before);
    from_before = nullptr;
}

static void allocate_some()
{
    from_before = chain_new(4 * MIB, 32);
}

CASE(mid_fork, a_thread_refills_and_flushes)
{
    fork_around(allocate_some, allocate_and_free);
}

CASE(mid_fork, a_thread_makes_its_first_call)
{
    allocate_some();
    fork_around(do_nothing, allocate_and_free);
}

CASE(mid_fork, a_thread_makes_the_first_call_of_the_process)
{
    fork_around(do_nothing, allocate_and_free);
}

CASE(mid_fork, a_thread_allocates_under_a_limit)
{
    set_option(MTPOOL_OPT_LIMIT, 64 * MIB);
    fork_around(allocate_some, allocate_and_free);
}

CASE(mid_fork, a_thread_allocates_in_debug_mode)
{
    set_option(MTPOOL_OPT_DEBUG, 1);
    fork_around(allocate_some, allocate_and_free);
    _exit(0); /* or the C library's own blocks would be listed as leaks */
}

static void grow_through_every_size()
{
    void *block = door_calloc(1, 16);
    CHECK(block && is_zero(block, 16));
    fill(block, 16, 1);
    for (size_t size = 40; size < 100 * MIB; size *= 3) {
        CHECK((block = door_realloc(block, size)) && holds(block, 16, 1));
        CHECK_LE(size, door_usable_size(block));
        void *aligned = door_aligned_alloc(4 * KIB, size);
        CHECK(is_aligned(aligned, 4 * KIB));
        door_free(aligned);
    }
    door_free(block);
}

CASE(mid_fork, a_thread_uses_every_size)
{
    serve_every_size();
    fork_around(allocate_some, grow_through_every_size);
}

static void ask_and_adjust()
{
    char report[100];
    CHECK(mtpool_format_stats(report, sizeof report, MTPOOL_FORMAT_JSON) > 0);
    (void)stats_now();
    mtpool_thread_flush();
    mtpool_trim();
    from_before = mtpool_compact(from_before);
    set_option(MTPOOL_OPT_BATCH, 7);
    set_option(MTPOOL_OPT_LIMIT, 64 * MIB);
    set_option(MTPOOL_OPT_CACHE_BYTES, MIB);
    allocate_and_free();
}

CASE(mid_fork, a_thread_trims_reads_statistics_and_changes_settings)
{
    fork_around(allocate_some, ask_and_adjust);
}

static void make_pools()
{
    for (size_t i = 0; i < COUNT(pools); i++) {
        pools[i] = mtpool_objpool_create(&(mtpool_objpool_config){.size = 32, .max = i * 1000});
        CHECK(pools[i]);
    }
}

static void use_pools()
{
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT(pools); i++) {
            for (int object = 0; object < 500; object++)
                CHECK(mtpool_objpool_alloc(pools[i]));
            mtpool_objpool_free(pools[i], mtpool_objpool_alloc(pools[i]));
            (void)mtpool_objpool_count(pools[i]);
            mtpool_objpool_reset(pools[i]);
            mtpool_objpool_destroy(pools[i]);
        }
        make_pools();
    }
}

CASE(mid_fork, a_thread_uses_makes_and_destroys_object_pools)
{
    fork_around(make_pools, use_pools);
}

static void churn_on_thread(size_t)
{
    churn();
}

static void start_and_end_a_thread()
{
    on_threads(1, churn_on_thread);
}

CASE(mid_fork, a_thread_starts_and_exits)
{
    fork_around(allocate_some, start_and_end_a_thread);
}

static void swing()
{
    for (int round = 0; round < 200; round++) {
        chain_free(chain_new(MIB, 64));
        chain_free(chain_new(MIB, MIB));
    }
    CHECK_LE(stats_now().peak_committed_bytes, 8 * MIB);
}

CASE(mid_fork, memory_is_reused_however_long_it_takes)
{
    serve_every_size();
    fork_around(do_nothing, swing);
}

/* The flusher holds libc's list of streams, which fork needs, and waits for this thread's stream.
 */
static FILE *stream;
static struct crowd flusher;
static _Atomic pid_t flushers_id;

static void flush_all(size_t)
{
    flushers_id = thread_id();
    fflush(nullptr);
}

static void block_a_flusher()
{
    make_pools();
    CHECK((stream = fopen("/dev/null", "w")) && fputc('x', stream) != EOF);
    flockfile(stream);
    flusher = crowd_start(1, flush_all);
    while (!flushers_id)
        let_others_run();
    wait_until_blocked(flushers_id);
}

static void call_everything_under_the_streams_lock()
{
    ask_and_adjust();
    use_pools();
    start_and_end_a_thread();
    CHECK(!door_alloc(128 * MIB));
    funlockfile(stream);
}

CASE(mid_fork, a_thread_holds_a_stream_that_another_is_flushing)
{
    fork_around(block_a_flusher, call_everything_under_the_streams_lock);
    crowd_join(flusher);
}

static void fork_in_handler(int)
{
    in_child(do_nothing);
}

static void check_there_is_one_thread()
{
    CHECK_EQ(stats_now().threads, 1);
}

static void stay_in_fork()
{
    sem_post(&ready);
    sem_wait(&may_exit);
}

static void fork_slowly(size_t)
{
    churn();
    in_mid_fork = stay_in_fork;
    in_child(churn);
}

/* In debug mode nothing else would tell that the other thread is gone. */
CASE(mid_fork, a_child_forgets_another_thread_that_was_forking)
{
    skip_if(SANITIZED || DOOR_SLACK > 0 || !CAN_FORK_AT_ONCE, "two threads cannot be in fork here");
    end_if_stuck();
    set_option(MTPOOL_OPT_DEBUG, 1);
    churn();
    sem_init(&ready, 0, 0);
    sem_init(&may_exit, 0, 0);
    struct crowd other = crowd_start(1, fork_slowly);
    sem_wait(&ready);
    in_child(check_there_is_one_thread);
    sem_post(&may_exit);
    crowd_join(other);
}

static void take_a_signal()
{
    raise(SIGUSR1);
}

/* The C library allows this in a program with one thread. */
CASE(mid_fork, a_signal_handler_forks_again)
{
    skip_if(SANITIZED, "a sanitizer waits for its own locks");
    end_if_stuck();
    allocate_some();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = fork_in_handler}, nullptr);
    in_mid_fork = take_a_signal;
    in_child(clear_up);
    clear_up();
}
