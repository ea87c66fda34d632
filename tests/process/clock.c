/* What depends on time, under a clock that moves only when the case moves it. */
#include "stand_in.h"

static void stop_the_clock(void)
{
    stand_in.seconds = 1000;
    set_option(MTPOOL_OPT_SHARDS, 1);
}

/* ---- The reserve grows with a tide, and decays under any light traffic ---- */

static mtpool_objpool *pool;

static size_t releases_in_a_tide(void)
{
    refuse_nothing();
    chain_free(chain_new(32 * MIB, 128));
    return calls_made(MADVISE);
}

static void grow_the_reserve(void)
{
    CHECK_LE(1, releases_in_a_tide());
    for (int i = 0; i < 3 && releases_in_a_tide() > 0; i++)
        continue;
    CHECK_LE(24 * MIB, stats_now().committed_bytes);
}

/* The traffic also runs first, so that afterwards it has no need of its own for a slow path. */
static void check_the_reserve_decays_under(void (*traffic)(void))
{
    traffic();
    grow_the_reserve();
    for (int i = 0; i < 10; i++) {
        stand_in.seconds++;
        traffic();
    }
    CHECK_LE(stats_now().committed_bytes, 8 * MIB);
}

static void pairs(size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        chain_free(chain_new(size, size));
}

static void a_pair_of_another_size(void)
{
    pairs(1, 32);
}

static void a_burst_of_pairs(void)
{
    pairs(10000, 128);
}

static void a_pair_of_objects(void)
{
    void *object = mtpool_objpool_alloc(pool);
    CHECK(object);
    mtpool_objpool_free(pool, object);
}

CASE(decay, under_mixed_traffic)
{
    stop_the_clock();
    check_the_reserve_decays_under(churn);
}

CASE(decay, under_traffic_on_another_warm_list)
{
    stop_the_clock();
    check_the_reserve_decays_under(a_pair_of_another_size);
}

CASE(decay, under_bursts_of_10000_pairs)
{
    stop_the_clock();
    check_the_reserve_decays_under(a_burst_of_pairs);
}

static void under_traffic_on_a_bounded_pool(size_t initial)
{
    stop_the_clock();
    pool =
        mtpool_objpool_create(&(mtpool_objpool_config){.size = 64, .initial = initial, .max = 10});
    CHECK(pool);
    check_the_reserve_decays_under(a_pair_of_objects);
}

CASE(decay, under_traffic_on_a_bounded_pool)
{
    under_traffic_on_a_bounded_pool(0);
}

CASE(decay, under_traffic_on_a_reserved_pool)
{
    under_traffic_on_a_bounded_pool(10);
}

CASE(decay, in_debug_mode)
{
    stop_the_clock();
    set_option(MTPOOL_OPT_DEBUG, 1);
    check_the_reserve_decays_under(a_pair_of_another_size);
}

/* ---- A brief thread leaves its blocks in its cache, and only its heir can tell ---- */

static uintptr_t freed_last;

/* The pool would hand out the lowest block first; a list, the one that was freed last. */
static void free_a_higher_block_last(size_t number)
{
    (void)number;
    void *lower = mtpool_alloc(64), *higher = mtpool_alloc(64);
    freed_last = unknown((uintptr_t)higher);
    mtpool_free(lower);
    mtpool_free(higher);
}

static void inherit(size_t number)
{
    (void)number;
    void *block = mtpool_alloc(64);
    CHECK(unknown((uintptr_t)block) == freed_last);
    mtpool_free(block);
}

/* This thread takes a cache first, lest it be the heir. */
static void let_a_brief_thread_end(void)
{
    pairs(1, 8);
    mtpool_thread_flush();
    on_threads(1, free_a_higher_block_last);
}

CASE(brief_thread, leaves_its_blocks_to_the_next)
{
    stop_the_clock();
    let_a_brief_thread_end();
    on_threads(1, inherit);
}

static void find_no_inheritance(size_t number)
{
    (void)number;
    void *block = mtpool_alloc(64);
    CHECK(unknown((uintptr_t)block) != freed_last);
    mtpool_free(block);
}

CASE(brief_thread, leaves_its_blocks_for_a_second_at_most)
{
    stop_the_clock();
    let_a_brief_thread_end();
    stand_in.seconds += 2;
    pairs(1, 8);
    on_threads(1, find_no_inheritance);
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

static void check_the_whole_limit_is_free(void)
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
