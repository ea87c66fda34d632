/* The limit and the handler, on one thread. process/handler.c has them on many. */
#include "unit.h"

#define LIMIT (64 * KIB)

static void *blocks[LIMIT / 8 + 1];
static size_t held, calls, asked_for;

static void fill_to_the_limit(size_t size)
{
    set_option(MTPOOL_OPT_LIMIT, LIMIT);
    held = allocate_up_to(COUNT(blocks), size, blocks);
    cr_assert(held < COUNT(blocks) && errno == ENOMEM);
}

static bool give_up(size_t size)
{
    calls++;
    asked_for = size;
    return false;
}

static bool free_one(size_t size)
{
    give_up(size);
    mtpool_free(blocks[--held]);
    return true;
}

/* ---- The limit ---- */

TEST(limit, is_reached_exactly_by_every_bucket)
{
    for (size_t size = 8; size <= 128; size += 8) {
        fill_to_the_limit(size);
        assert_size(held, LIMIT / size);
        free_each(held, blocks);
    }
    assert_size(stats_now().failures, 16);
}

/* How much malloc rounds up is known only afterwards, so the first level may pass it by that. */
TEST_EVERY_MODE(limit, covers_both_levels_together)
{
    set_option(MTPOOL_OPT_LIMIT, LIMIT);
    void *large = mtpool_alloc(LIMIT / 2);
    fill_to_the_limit(64);
    mtpool_stats stats = stats_now();
    cr_assert(stats.live_bytes + stats.cached_bytes <= LIMIT, "%zu", stats.live_bytes);
    cr_assert(stats.live_bytes > LIMIT - 128);
    assert_fails_with(ENOMEM, mtpool_alloc(1000));
    mtpool_free(large);
    cr_assert(mtpool_alloc(1000) && mtpool_alloc(8));
}

TEST_EVERY_MODE(limit, refuses_every_kind_of_call)
{
    fill_to_the_limit(64);
    assert_fails_with(ENOMEM, mtpool_try_alloc(128));
    assert_fails_with(ENOMEM, mtpool_calloc(2, 64));
    assert_fails_with(ENOMEM, mtpool_calloc(2, 640));
    assert_fails_with(ENOMEM, mtpool_aligned_alloc(128, 128));
    assert_fails_with(ENOMEM, mtpool_aligned_alloc(1024, 128));
    assert_fails_with(ENOMEM, mtpool_hook_malloc(128));
    assert_fails_with(ENOMEM, mtpool_realloc(blocks[0], 256));
    char text[128] = "";
    assert_fails_with(ENOMEM, mtpool_strdup(memset(text, 'x', sizeof text - 1)));
}

TEST(limit, counts_what_was_allocated_before_it_was_set)
{
    cr_assert(mtpool_alloc(8) && mtpool_alloc(LIMIT / 2));
    size_t before = stats_now().live_bytes;
    fill_to_the_limit(8);
    assert_size(held, (LIMIT - before) / 8);
}

TEST(limit, can_be_raised_lowered_and_lifted)
{
    fill_to_the_limit(64);
    set_option(MTPOOL_OPT_LIMIT, LIMIT + 64);
    cr_assert(mtpool_alloc(64));
    assert_fails_with(ENOMEM, mtpool_alloc(64));

    set_option(MTPOOL_OPT_LIMIT, 0);
    cr_assert(mtpool_alloc(LIMIT));
    free_each(held, blocks);
    set_option(MTPOOL_OPT_LIMIT, LIMIT);
    assert_fails_with(ENOMEM, mtpool_alloc(8));
}

TEST(limit, counts_bytes_in_use_and_not_pages)
{
    fill_to_the_limit(64);
    for (size_t i = 0; i < held; i += 2)
        mtpool_free(blocks[i]);
    assert_size(allocate_up_to(COUNT(blocks), 128, blocks), LIMIT / 2 / 128);
}

/* A shrink is never refused, and may pass the limit; but the block that it leaves is not spare. */
TEST(limit, is_not_worn_away_by_shrinking_reallocs)
{
    fill_to_the_limit(128);
    cr_assert(mtpool_realloc(blocks[0], 120));
    assert_fails_with(ENOMEM, mtpool_alloc(128));
    assert_size(stats_now().live_bytes, LIMIT - 8);
}

/* ---- The handler ---- */

TEST(handler, setting_one_returns_the_old_one)
{
    cr_assert(mtpool_set_oom_handler(give_up) == nullptr);
    cr_assert(mtpool_set_oom_handler(free_one) == give_up);
    cr_assert(mtpool_set_oom_handler(nullptr) == free_one);
}

TEST_EVERY_MODE(handler, serves_both_levels_and_object_pools)
{
    mtpool_objpool *pool = mtpool_objpool_create(&(mtpool_objpool_config){.size = 200});
    fill_to_the_limit(64);
    mtpool_set_oom_handler(give_up);
    assert_fails_with(ENOMEM, mtpool_alloc(128));
    assert_size(asked_for, 128);
    assert_fails_with(ENOMEM, mtpool_alloc(1000));
    assert_size(asked_for, 1000);
    assert_fails_with(ENOMEM, mtpool_objpool_alloc(pool));
    assert_size(calls, 3);
    assert_size(stats_now().oom_calls, 3);
}

TEST(handler, runs_until_what_it_freed_is_enough)
{
    fill_to_the_limit(8);
    mtpool_set_oom_handler(free_one);
    cr_assert(mtpool_alloc(80));
    assert_size(calls, 10);
    cr_assert(mtpool_alloc(1000));
    cr_assert(calls >= 10 + 125 && calls <= 10 + 128, "%zu", calls);
}

static bool free_one_and_give_up(size_t size)
{
    return !free_one(size);
}

TEST_EVERY_MODE(handler, is_followed_by_one_last_try)
{
    fill_to_the_limit(64);
    mtpool_set_oom_handler(free_one_and_give_up);
    cr_assert(mtpool_alloc(64));
    assert_size(calls, 1);
}

TEST(handler, is_not_called_while_scavenging_helps)
{
    fill_to_the_limit(64);
    free_each(10, blocks);
    mtpool_set_oom_handler(give_up);
    cr_assert(mtpool_alloc(128) && mtpool_alloc(400));
    assert_size(calls, 0);
}

TEST_EVERY_MODE(handler, is_not_called_by_try_alloc)
{
    fill_to_the_limit(64);
    mtpool_set_oom_handler(free_one);
    assert_fails_with(ENOMEM, mtpool_try_alloc(128));
    assert_fails_with(ENOMEM, mtpool_try_alloc(1000));
    assert_size(calls, 0);
}

static bool allocate_then_free(size_t size)
{
    assert_fails_with(ENOMEM, mtpool_alloc(size));
    assert_fails_with(ENOMEM, mtpool_alloc(1000));
    free_one(size);
    void *scratch = mtpool_alloc(size);
    cr_assert(scratch);
    mtpool_free(scratch);
    return true;
}

TEST_EVERY_MODE(handler, may_allocate_without_being_called_again)
{
    fill_to_the_limit(64);
    mtpool_set_oom_handler(allocate_then_free);
    cr_assert(mtpool_alloc(64) && mtpool_alloc(64));
    assert_size(calls, 2);
}

static bool pass_on(size_t)
{
    mtpool_set_oom_handler(calls == 0 ? free_one : nullptr);
    return true;
}

TEST(handler, may_replace_or_remove_itself)
{
    fill_to_the_limit(64);
    mtpool_set_oom_handler(pass_on);
    cr_assert(mtpool_alloc(64));
    mtpool_set_oom_handler(pass_on);
    assert_fails_with(ENOMEM, mtpool_alloc(64));
    assert_size(calls, 1);
}

static bool take_every_lock(size_t size)
{
    mtpool_trim();
    mtpool_objpool_destroy(mtpool_objpool_create(&(mtpool_objpool_config){.size = size}));
    set_option(MTPOOL_OPT_LIMIT, stats_now().live_bytes + size);
    return true;
}

TEST(handler, runs_with_no_lock_held)
{
    mtpool_objpool *pool = mtpool_objpool_create(&(mtpool_objpool_config){.size = 64, .max = 9});
    fill_to_the_limit(64);
    mtpool_set_oom_handler(take_every_lock);
    cr_assert(mtpool_alloc(64) && mtpool_objpool_alloc(pool));
    assert_size(stats_now().oom_calls, 2);
}

TEST_EVERY_MODE(handler, is_not_called_for_more_than_the_limit)
{
    set_option(MTPOOL_OPT_LIMIT, LIMIT);
    mtpool_set_oom_handler(give_up);
    assert_fails_with(ENOMEM, mtpool_alloc(LIMIT + 1));
    assert_size(calls, 0);
}

TEST(handler, is_not_called_for_a_size_that_rounds_up_past_the_limit)
{
    mtpool_set_oom_handler(give_up);
    set_option(MTPOOL_OPT_LIMIT, 60);
    assert_fails_with(ENOMEM, mtpool_alloc(57));
    assert_size(calls, 0);

    /* Whether this one fits is up to malloc. */
    set_option(MTPOOL_OPT_LIMIT, MIB);
    mtpool_free(mtpool_alloc(MIB));
    assert_size(calls, 0);
}

static void assert_refused(size_t size, void *small, void *large)
{
    assert_fails_with(ENOMEM, mtpool_alloc(size));
    assert_fails_with(ENOMEM, mtpool_try_alloc(size));
    assert_fails_with(ENOMEM, mtpool_calloc(1, size));
    assert_fails_with(ENOMEM, mtpool_calloc(size, size));
    assert_fails_with(ENOMEM, mtpool_realloc(small, size));
    assert_fails_with(ENOMEM, mtpool_realloc(large, size));
    assert_fails_with(ENOMEM, mtpool_aligned_alloc(8, size));
    assert_fails_with(ENOMEM, mtpool_aligned_alloc(4096, size));
    assert_fails_with(ENOMEM, mtpool_hook_malloc(size));
    assert_fails_with(ENOMEM, mtpool_hook_calloc(size, 1));
    assert_fails_with(ENOMEM, mtpool_hook_realloc(small, size));
    assert_fails_with(ENOMEM, mtpool_alloc_batch(size, 1, blocks));
    cr_assert(mtpool_good_size(size) >= size);
}

TEST_EVERY_MODE(handler, is_not_called_for_a_size_that_can_never_fit)
{
    void *small = mtpool_alloc(8), *large = mtpool_alloc(1000);
    mtpool_set_oom_handler(give_up);
    for (size_t less = 0; less <= 32; less++) {
        assert_refused(SIZE_MAX - less, small, large);
        assert_refused((size_t)PTRDIFF_MAX + less, small, large);
    }
    size_t half = unknown(SIZE_MAX / 2 + 1);
    assert_fails_with(ENOMEM, mtpool_calloc(half + 4, 2));
    assert_fails_with(ENOMEM, mtpool_hook_calloc(2, half + 4));
    assert_fails_with(ENOMEM, mtpool_aligned_alloc(half, half + 1));
    assert_fails_with(ENOMEM, mtpool_aligned_alloc(half, 1));
    assert_size(calls, 0);
}
