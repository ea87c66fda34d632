/* What the background thread does for a threaded process with default settings, tick by tick. */
#include "stand_in.h"

#include <unistd.h>

#define SWING (96 * MIB)

static void do_nothing() {}

static void start()
{
    skip_if(SANITIZED || is_emulated(), "a tool's memory and threads would be counted too");
    end_if_stuck();
    stand_in.seconds = 1000;
    stand_in_cpu = 1;
}

static void start_with_a_second_thread()
{
    start();
    crowd_park(1, do_nothing, nullptr);
}

/* ---- Pages ---- */

CASE(housekeeping, pages_stay_while_they_are_being_reused)
{
    start_with_a_second_thread();
    set_option(MTPOOL_OPT_HUGEPAGES,
               0); /* or a race decides how much is paged in ahead, and goes */
    chain_free(chain_new(SWING, 128));
    await_background();
    size_t faults = page_faults();
    for (int round = 0; round < 5; round++) {
        pass_ticks(1);
        chain_free(chain_new(SWING, 128));
    }
    CHECK_EQ(stats_now().released_bytes, 0);
    CHECK_LE(page_faults() - faults, 1000);
    CHECK_LE(stats_now().peak_committed_bytes, SWING + 6 * MIB);
}

CASE(housekeeping, pages_go_in_the_second_tick_with_their_addresses)
{
    start_with_a_second_thread();
    start_measuring();
    size_t mapped = mapped_bytes();
    chain_free(chain_new(SWING, 128));
    pass_ticks(1);
    CHECK_LE(SWING - MIB, stats_now().retained_bytes);
    pass_ticks(1);
    CHECK_LE(growth(), 4 * MIB);
    CHECK_LE(mapped_bytes(), mapped + 8 * MIB);
    CHECK_LE(SWING - MIB, stats_now().released_bytes);
}

static void thin_out(struct link *chain, size_t one_in)
{
    for (size_t i = 0; chain; i++) {
        struct link *next = chain->next;
        if (i % one_in != 0)
            mtpool_free(chain);
        chain = next;
    }
}

CASE(housekeeping, pages_between_survivors_go_under_light_traffic)
{
    start_with_a_second_thread();
    start_measuring();
    thin_out(chain_new(SWING, 128), 500);
    for (int tick = 0; tick < 2; tick++) {
        for (int request = 0; request < 200; request++)
            chain_free(chain_new(MIB, 128));
        pass_ticks(1);
    }
    CHECK_LE(growth(), SWING / 128 / 500 * 4 * KIB + 4 * MIB);
}

CASE(housekeeping, kept_pages_go_before_new_ones_raise_the_peak)
{
    start_with_a_second_thread();
    serve_every_size();
    thin_out(chain_new(SWING, 128), 500);
    CHECK(chain_new(SWING / 4 * 3, KIB));
    CHECK_LE(stats_now().peak_committed_bytes, SWING + 12 * MIB);
}

CASE(housekeeping, a_chosen_amount_is_kept_however_long)
{
    start_with_a_second_thread();
    set_option(MTPOOL_OPT_RETAIN, SWING / 2);
    chain_free(chain_new(SWING, 128));
    CHECK_LE(stats_now().retained_bytes, SWING / 2);
    pass_ticks(5);
    CHECK_LE(SWING / 2 - 2 * MIB, stats_now().retained_bytes);
}

static void fail_at_a_mapping()
{
    fail(__FILE__, __LINE__, "no request maps memory");
}

CASE(housekeeping, a_growing_heap_finds_its_pages_ready)
{
    start_with_a_second_thread();
    skip_if(sysconf(_SC_PAGESIZE) != 4096, "huge pages have another size here");
    CHECK(chain_new(64 * MIB, 128));
    interrupt_system_call(fail_at_a_mapping);
    for (int i = 0; i < 32; i++) {
        await_background();
        CHECK(chain_new(MIB, 128));
    }
    await_background();
    CHECK_LE(stats_now().retained_bytes, 5 * MIB);
}

/* ---- Caches ---- */

static void stock_up()
{
    stand_in_cpu = 1;
    for (int round = 0; round < 20; round++)
        for (size_t size = 16; size <= 64 * KIB; size *= 2)
            chain_free(chain_new(256 * KIB, size));
}

CASE(housekeeping, idle_threads_caches_and_their_pages_are_back_in_three_ticks)
{
    start();
    serve_every_size();
    start_measuring();
    crowd_park(32, stock_up, nullptr);
    CHECK_LE(26 * MIB, stats_now().cached_bytes);
    CHECK_EQ(stats_now().caches_taken, 0);
    pass_ticks(3);
    CHECK_EQ(stats_now().caches_taken, 32);
    CHECK_LE(growth(), 6 * MIB);
}

CASE(housekeeping, a_thread_that_never_misses_keeps_the_lists_that_it_uses)
{
    start_with_a_second_thread();
    chain_free(chain_new(SWING, 128));
    warm_every_bucket();
    size_t refills = stats_now().refills;
    for (int tick = 0; tick < 8; tick++) {
        chain_free(chain_new(64, 64));
        pass_ticks(1);
    }
    mtpool_stats stats = stats_now();
    CHECK(stats.refills == refills && stats.caches_taken == 0);
    CHECK(stats.cached_bytes > 0 && stats.cached_bytes <= 200 * 64);
}

/* As a server with a thread for each connection. */
static void check_a_crowd_keeps_its_caches()
{
    serve_every_size();
    crowd_wake_and_join(crowd_park(64, stock_up, stock_up));
    CHECK_EQ(stats_now().caches_taken, 0);
}

CASE(housekeeping, no_thread_takes_from_another)
{
    start();
    check_a_crowd_keeps_its_caches();
}

CASE(housekeeping, no_thread_takes_from_another_when_it_is_off)
{
    start();
    set_option(MTPOOL_OPT_BACKGROUND, 0);
    check_a_crowd_keeps_its_caches();
}
