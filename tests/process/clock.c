/* What depends on time, under a clock that moves only when the case moves it. */
#include "stand_in.h"

static void stop_the_clock()
{
    stand_in.seconds = 1000;
    set_option(MTPOOL_OPT_SHARDS, 1);
}

/* ---- Idle threads give up their share of the budget ---- */

CASE(budget, idle_threads_do_not_starve_a_busy_one_of_budget)
{
    stop_the_clock();
    set_option(MTPOOL_OPT_CACHE_BYTES, 256 * KIB);
    struct crowd crowd = crowd_park(64, warm_every_bucket, nullptr);
    stand_in.seconds += 2; /* a thread is idle only once it has been quiet for a while */
    for (int i = 0; i < 2000; i++)
        chain_free(chain_new(100 * 64, 64));

    size_t refills = stats_now().refills;
    for (int i = 0; i < 1000; i++)
        chain_free(chain_new(100 * 64, 64));
    CHECK_LE(stats_now().refills - refills, 100);
    crowd_wake_and_join(crowd);
}

static void use_one_block()
{
    chain_free(chain_new(64, 64));
}

CASE(budget, a_busy_thread_leaves_budget_for_the_next_to_wake)
{
    stop_the_clock();
    set_option(MTPOOL_OPT_CACHE_BYTES, 2 * MIB);
    struct crowd crowd = crowd_park(4, use_one_block, nullptr);
    for (int round = 0; round < 50; round++)
        for (size_t size = 16; size <= 128; size += 16)
            chain_free(chain_new(2000 * size, size));
    CHECK_LE(stats_now().cached_bytes, 2 * MIB / 4);
    crowd_wake_and_join(crowd);
}

/* ---- A brief thread leaves its blocks in its cache, and only its heir can tell ---- */

static uintptr_t freed_last;

/* The pool would hand out the lowest block first; a list, the one that was freed last. */
static void free_a_higher_block_last(size_t)
{
    void *lower = mtpool_alloc(64), *higher = mtpool_alloc(64);
    freed_last = unknown((uintptr_t)higher);
    mtpool_free(lower);
    mtpool_free(higher);
}

static void inherit(size_t)
{
    void *block = mtpool_alloc(64);
    CHECK(unknown((uintptr_t)block) == freed_last);
    mtpool_free(block);
}

/* This thread takes a cache first, lest it be the heir. */
static void let_a_brief_thread_end()
{
    chain_free(chain_new(8, 8));
    mtpool_thread_flush();
    on_threads(1, free_a_higher_block_last);
}

CASE(brief_thread, leaves_its_blocks_to_the_next)
{
    stop_the_clock();
    let_a_brief_thread_end();
    on_threads(1, inherit);
}

CASE(brief_thread, leaves_nothing_in_the_statistics)
{
    stop_the_clock();
    let_a_brief_thread_end();
    mtpool_stats stats = stats_now();
    CHECK_EQ(stats.live_bytes, 0);
    CHECK_EQ(stats.cached_bytes, 0);
    CHECK_EQ(stats.threads, 1);
}

CASE(brief_thread, keeps_no_page_from_a_trim)
{
    stop_the_clock();
    let_a_brief_thread_end();
    mtpool_trim();
    CHECK_EQ(stats_now().committed_bytes, 0);
}

static void check_the_whole_limit_is_free()
{
    size_t bytes;
    chain_free(chain_until_refused(32, &bytes));
    CHECK_EQ(bytes, mtpool_get_option(MTPOOL_OPT_LIMIT));
}

CASE(brief_thread, holds_none_of_the_limit)
{
    stop_the_clock();
    set_option(MTPOOL_OPT_LIMIT, MIB);
    let_a_brief_thread_end();
    check_the_whole_limit_is_free();
}

CASE(brief_thread, holds_none_of_a_limit_that_is_set_later)
{
    stop_the_clock();
    let_a_brief_thread_end();
    set_option(MTPOOL_OPT_LIMIT, MIB);
    check_the_whole_limit_is_free();
}
