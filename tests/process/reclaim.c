/* Blocks are taken back from a cache just as its owner uses it. A block handed out twice shows in
 * churn's contents or as a double free; a lost one keeps its span committed. */
#include "work.h"

#include <sched.h>

static atomic_size_t running;

/* The pauses come at random, so that the owner wakes at every stage of a reclaim. */
static void doze_and_wake(size_t number)
{
    uint64_t random = number;
    for (size_t i = 0; i < scaled(1000); i++) {
        churn();
        if (random_below(&random, 4) == 0)
            sched_yield();
    }
    running--;
}

/* Does next to nothing but pop and push, so that one of them is nearly always in flight. */
static void pop_and_push(size_t number)
{
    for (size_t i = 0; i < scaled(5000000); i++) {
        volatile size_t *first = door_alloc(16), *second = door_alloc(16);
        CHECK(first && second);
        first[1] = number;
        second[1] = ~number;
        CHECK(first[1] == number);
        door_free((void *)first);
        door_free_sized((void *)second, 16);
    }
    running--;
}

static void churn_once(size_t)
{
    churn();
}

static void start_and_end_threads(size_t)
{
    for (size_t i = 0; i < scaled(500); i++)
        on_threads(2, churn_once);
    running--;
}

static void trim_beside(size_t threads, void (*body)(size_t number))
{
    running = threads;
    struct crowd crowd = crowd_start(threads, body);
    while (running)
        mtpool_trim();
    crowd_join(crowd);
    check_nothing_stranded();
}

CASE(reclaim, as_idle_threads_wake)
{
    trim_beside(4, doze_and_wake);
}

CASE(reclaim, in_the_middle_of_a_pop_or_push)
{
    trim_beside(2, pop_and_push);
}

CASE(reclaim, as_threads_exit)
{
    trim_beside(2, start_and_end_threads);
}

CASE(reclaim, as_threads_compete_for_a_small_budget)
{
    set_option(MTPOOL_OPT_CACHE_BYTES, 32 * KIB);
    on_threads(12, doze_and_wake);
    check_nothing_stranded();
}

CASE(reclaim, trim_empties_the_caches_of_idle_threads)
{
    struct crowd crowd = crowd_park(8, warm_every_bucket, warm_every_bucket);
    CHECK_LE(8 * KIB, stats_now().cached_bytes);
    check_nothing_stranded();
    crowd_wake_and_join(crowd);
    check_nothing_stranded();
}

CASE(reclaim, idle_threads_do_not_hold_the_limit_against_a_busy_one)
{
    set_option(MTPOOL_OPT_LIMIT, 2 * MIB);
    struct crowd crowd = crowd_park(8, warm_every_bucket, churn);
    size_t bytes;
    chain_free(chain_until_refused(64, &bytes));
    CHECK_LE(2 * MIB - 64 - DOOR_SLACK, bytes);
    CHECK_LE(bytes, 2 * MIB);
    crowd_wake_and_join(crowd);
}

static void cache_a_mib()
{
    chain_free(chain_new(MIB, 64 * KIB));
}

/* There is no room for a copy, so the attempt after the reclaim must also be in place. */
CASE(reclaim, lets_a_huge_block_grow_to_near_the_limit)
{
    serve_every_size();
    set_option(MTPOOL_OPT_LIMIT, 100 * MIB);
    set_option(MTPOOL_OPT_CACHE_BYTES, 64 * MIB);
    CHECK(mtpool_set_batch(64 * KIB, 16) == 0);
    struct crowd idle = crowd_park(6, cache_a_mib, nullptr);
    void *block = door_alloc(90 * MIB);
    CHECK(block);
    stamp(block, 90 * MIB, 1);
    CHECK_LE(6 * MIB, stats_now().cached_bytes);
    CHECK((block = door_realloc(block, 95 * MIB)) && has_stamp(block, 90 * MIB, 1));
    CHECK_LE(stats_now().live_bytes + stats_now().cached_bytes, 100 * MIB);
    door_free(block);
    crowd_wake_and_join(idle);
    check_nothing_stranded();
}
