/* What is kept whole for the next request: spare spans, and the runs on a thread's shelf. */
#include "inside.h"
#include "stand_in.h"

static void start()
{
    end_if_stuck();
    stand_in.seconds = 1000;
    stand_in_cpu = 1;
    serve_every_size();
    set_option(MTPOOL_OPT_BACKGROUND, 0);
}

static void swing(size_t size)
{
    chain_free(chain_new(MIB, size));
    mtpool_thread_flush();
}

CASE(spares, a_bucket_that_swings_does_not_need_the_page_heap)
{
    start();
    swing(KIB);
    swing(KIB);
    hold_zone(0, true);
    swing(KIB);
    hold_zone(0, false);
    check_nothing_stranded();
}

CASE(spares, serve_another_size_or_a_large_block_before_the_heap_grows)
{
    start();
    chain_free(chain_new(MIB + MIB / 2, KIB));
    mtpool_thread_flush();
    size_t committed = stats_now().committed_bytes;
    swing(64);
    CHECK_EQ(stats_now().committed_bytes, committed);
    void *large = mtpool_alloc(MIB);
    CHECK_EQ(stats_now().committed_bytes, committed);
    mtpool_free(large);
    check_nothing_stranded();
}

CASE(shelf, a_large_block_comes_and_goes_without_the_page_heap)
{
    start();
    void *first = mtpool_alloc(MIB);
    mtpool_free(first);
    CHECK_LE(MIB, stats_now().cached_bytes);
    hold_zone(0, true);
    for (int i = 0; i < 10; i++) {
        void *again = mtpool_alloc(MIB);
        CHECK(again == first);
        mtpool_free(again);
    }
    hold_zone(0, false);
    check_nothing_stranded();
}

static void shelve_a_run()
{
    mtpool_free(mtpool_alloc(MIB));
}

CASE(shelf, is_emptied_by_another_threads_trim)
{
    start();
    struct crowd parked = crowd_park(1, shelve_a_run, shelve_a_run);
    CHECK_LE(MIB, stats_now().cached_bytes);
    check_nothing_stranded();
    crowd_wake_and_join(parked);
}
