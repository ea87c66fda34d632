/* Parent and child both go on allocating, whatever the other threads were in the middle of. */
#include "fork_hooks.h"
#include "work.h"

static void churn_on_thread(size_t)
{
    churn();
}

/* Takes every lock that a dead thread could have left held. */
static void carry_on()
{
    warm_every_bucket();
    mtpool_trim();
    CHECK_LE(1, stats_now().refills);
    /* Neither ThreadSanitizer nor qemu-user lets the child of a threaded process start threads. */
    if (!SANITIZED && !is_emulated())
        on_threads(3, churn_on_thread);
    chain_free(chain_new(MIB, 64));
}

static void disturb(size_t number)
{
    switch (number) {
    case 0:
        chain_free(chain_new(256 * KIB, 64));
        break;
    case 1:
        mtpool_trim();
        churn();
        break;
    case 2:
        /* A sanitizer's own locks are held as a thread starts, and would stay so in the child. */
        if (!SANITIZED)
            on_threads(1, churn_on_thread);
        break;
    default:
        churn();
        mtpool_thread_flush();
    }
}

/* A sanitizer's malloc is not safe across fork, so there the pool serves every size in use. */
static void fork_among_busy_threads()
{
    if (SANITIZED)
        set_option(MTPOOL_OPT_MAX_BYTES, 256);
    struct crowd crowd = crowd_repeat(4, disturb);
    for (size_t i = 0; i < scaled(60); i++) {
        in_child(carry_on);
        churn();
    }
    crowd_stop(crowd);
    check_nothing_stranded();
}

CASE(fork, while_threads_refill_flush_release_start_and_exit)
{
    fork_among_busy_threads();
}

CASE(fork, with_a_limit_and_a_small_budget)
{
    set_option(MTPOOL_OPT_LIMIT, 64 * MIB);
    set_option(MTPOOL_OPT_CACHE_BYTES, 64 * KIB);
    fork_among_busy_threads();
}

CASE(fork, before_the_first_allocation)
{
    in_child(carry_on);
    carry_on();
}

static void *inherited;

static void free_inherited()
{
    CHECK_EQ(stats_now().threads, 1);
    carry_on();
    CHECK(holds(inherited, 48, 1));
    door_free(inherited);
    check_nothing_live();
}

CASE(fork, the_child_keeps_blocks_and_drops_other_threads_caches)
{
    inherited = door_alloc(48);
    fill(inherited, 48, 1);
    struct crowd crowd = crowd_park(8, warm_every_bucket, churn);
    in_child(free_inherited);
    crowd_wake_and_join(crowd);
    door_free(inherited);
    check_nothing_stranded();
}

static bool forking_handler(size_t)
{
    set_option(MTPOOL_OPT_LIMIT, 0);
    in_child(carry_on);
    return true;
}

CASE(fork, from_the_handler)
{
    mtpool_set_oom_handler(forking_handler);
    set_option(MTPOOL_OPT_LIMIT, MIB);
    chain_free(chain_new(2 * MIB, 64));
    CHECK_EQ(stats_now().oom_calls, 1);
}

static bool hooks_armed;
static size_t hooks_run;

static void allocating_hook()
{
    if (!hooks_armed)
        return;
    hooks_run++;
    chain_free(chain_new(MIB, 64));
    /* Each hook uses the bounded pool that the last one made. */
    static mtpool_objpool *pool;
    if (pool)
        mtpool_objpool_free(pool, mtpool_objpool_alloc(pool));
    mtpool_objpool_destroy(pool);
    CHECK((pool = mtpool_objpool_create(&(mtpool_objpool_config){.size = 32, .max = 100})));
    mtpool_trim();
}

static void add_allocating_hooks()
{
    CHECK(pthread_atfork(allocating_hook, allocating_hook, allocating_hook) == 0);
}

RUN_BEFORE_THE_LIBRARY(add_allocating_hooks)

CASE(fork, other_atfork_hooks_allocate_before_and_after_ours)
{
    churn();
    add_allocating_hooks();
    hooks_armed = true;
    struct crowd crowd = crowd_park(2, churn, churn);
    in_child(carry_on);
    crowd_wake_and_join(crowd);
    CHECK_EQ(hooks_run, 4);
    check_nothing_stranded();
}

static void fork_from_thread(size_t)
{
    in_child(warm_every_bucket);
}

CASE(fork, an_atfork_hook_makes_a_threads_first_call)
{
    churn();
    hooks_armed = true;
    on_threads(1, fork_from_thread);
    CHECK_EQ(hooks_run, 2);
    check_nothing_stranded();
}

static void trim(size_t)
{
    mtpool_trim();
}

CASE(fork, the_child_loses_no_span_that_was_being_released)
{
    struct crowd trimmer = crowd_repeat(1, trim);
    for (size_t i = 0; i < scaled(100); i++) {
        chain_free(chain_new(512 * KIB, 128));
        in_child(check_nothing_stranded);
    }
    crowd_stop(trimmer);
}
