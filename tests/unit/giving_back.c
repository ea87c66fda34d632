#include "unit.h"

static void *blocks[16 * MIB / 64];

TEST(giving_back, is_harmless_before_the_first_allocation)
{
    mtpool_thread_flush();
    assert_size(mtpool_trim(), 0);
    set_option(MTPOOL_OPT_SHARDS, 3);
}

TEST(giving_back, a_flush_empties_the_cache_and_leaves_it_usable)
{
    for (size_t size = 8; size <= 128; size += 8)
        cr_assert(mtpool_alloc(size));
    mtpool_stats before = stats_now();
    cr_assert(before.cached_bytes > 0);
    mtpool_thread_flush();
    assert_size(stats_now().cached_bytes, 0);
    assert_size(stats_now().live_bytes, before.live_bytes);
    mtpool_free(mtpool_alloc(8));
    cr_assert(stats_now().cached_bytes > 0);
}

TEST(giving_back, a_trim_returns_every_free_page_and_says_how_many)
{
    free_each(allocate_up_to(MIB / 64, 64, blocks), blocks);
    size_t committed = stats_now().committed_bytes;
    cr_assert(committed >= MIB);
    assert_size(mtpool_trim(), committed);
    assert_size(stats_now().committed_bytes, 0);
    assert_size(mtpool_trim(), 0);
}

TEST_EVERY_MODE(giving_back, a_trim_leaves_live_blocks_whole)
{
    size_t count = allocate_up_to(COUNT(blocks), 64, blocks);
    for (size_t i = 0; i < count; i++) {
        if (i % 5000 == 0)
            fill(blocks[i], 64, i);
        else
            mtpool_free(blocks[i]);
    }
    mtpool_trim();
    cr_assert(stats_now().committed_bytes <= (count / 5000 + 1) * 64 * KIB);
    for (size_t i = 0; i < count; i += 5000)
        cr_assert(holds(blocks[i], 64, i));
    assert_size(allocate_up_to(count, 48, blocks), count);
    assert_apart(count, blocks, 48, 16);
}

TEST(giving_back, a_span_with_nothing_live_serves_any_bucket)
{
    for (size_t size = 8; size <= 128; size += 8)
        free_each(allocate_up_to(MIB / size, size, blocks), blocks);
    cr_assert(stats_now().peak_committed_bytes <= 6 * MIB);
}
