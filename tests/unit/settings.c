/* Settings from code, and what each one does. environment.c has the variables. */
#include "unit.h"

#include <sched.h>

static void *blocks[20000];

static size_t refills_for(size_t count, size_t size)
{
    mtpool_thread_flush();
    size_t before = stats_now().refills;
    assert_size(allocate_up_to(count, size, blocks), count);
    size_t refills = stats_now().refills - before;
    free_each(count, blocks);
    return refills;
}

TEST(settings, have_the_defaults_of_the_manual)
{
    cpu_set_t usable;
    cr_assert_eq(sched_getaffinity(0, sizeof usable, &usable), 0);
    size_t cpus = (size_t)CPU_COUNT(&usable), shards = mtpool_get_option(MTPOOL_OPT_SHARDS);
    /* Other threads may have more CPUs than this one. */
    cr_assert(shards >= (cpus < 256 ? cpus : 256) && shards <= 256);
    const size_t defaults[MTPOOL_OPT_REPORT_SECONDS + 1] = {
        [MTPOOL_OPT_CACHE_BYTES] = 16 * MIB, [MTPOOL_OPT_MAX_BYTES] = 128,
        [MTPOOL_OPT_SHARDS] = shards,        [MTPOOL_OPT_HUGEPAGES] = 1,
        [MTPOOL_OPT_RETAIN] = SIZE_MAX,      [MTPOOL_OPT_BACKGROUND] = SIZE_MAX,
    };
    for (size_t option = 0; option < COUNT(defaults); option++)
        assert_size(mtpool_get_option((mtpool_option)option), defaults[option]);
}

TEST(settings, refuse_a_value_out_of_range_and_keep_the_old_one)
{
    const struct {
        mtpool_option option;
        size_t value;
    } bad[] = {
        {MTPOOL_OPT_BATCH, 4097},  {MTPOOL_OPT_MAX_BYTES, 127},  {MTPOOL_OPT_BACKGROUND, 2},
        {MTPOOL_OPT_SYSCALLS, 2},  {MTPOOL_OPT_SHARDS, 0},       {MTPOOL_OPT_SHARDS, 257},
        {MTPOOL_OPT_HUGEPAGES, 2}, {MTPOOL_OPT_FORCE_MALLOC, 2}, {MTPOOL_OPT_DEBUG, 2},
        {MTPOOL_OPT_TRACE, 2},     {MTPOOL_OPT_STATS, 4},        {(mtpool_option)99, 0},
        {(mtpool_option)-1, 0},
    };
    for (size_t i = 0; i < COUNT(bad); i++) {
        size_t before = mtpool_get_option(bad[i].option);
        cr_assert_eq(mtpool_set_option(bad[i].option, bad[i].value), EINVAL, "row %zu", i);
        assert_size(mtpool_get_option(bad[i].option), before);
    }
    cr_assert_eq(mtpool_set_batch(129, 10), EINVAL);
    cr_assert_eq(mtpool_set_batch(SIZE_MAX, 10), EINVAL);
    cr_assert_eq(mtpool_set_batch(64, 4097), EINVAL);
}

static void assert_fixed_by_allocating(size_t size)
{
    (void)stats_now();
    set_option(MTPOOL_OPT_SHARDS, 5);
    mtpool_free(mtpool_alloc(size));
    cr_assert_eq(mtpool_set_option(MTPOOL_OPT_SHARDS, 7), EBUSY);
    cr_assert_eq(mtpool_set_option(MTPOOL_OPT_MAX_BYTES, 1024), EBUSY);
    cr_assert_eq(mtpool_set_option(MTPOOL_OPT_FORCE_MALLOC, 1), EBUSY);
    cr_assert_eq(mtpool_set_option(MTPOOL_OPT_DEBUG, 1), EBUSY);
    cr_assert_eq(mtpool_set_option(MTPOOL_OPT_SYSCALLS, 1), EBUSY);
    assert_size(mtpool_get_option(MTPOOL_OPT_SHARDS), 5);
}

TEST(settings, some_are_fixed_by_the_first_small_block)
{
    assert_fixed_by_allocating(8);
}

TEST(settings, some_are_fixed_by_the_first_large_block)
{
    assert_fixed_by_allocating(1000);
}

TEST(settings, the_others_change_at_any_time)
{
    mtpool_free(mtpool_alloc(8));
    const mtpool_option options[] = {MTPOOL_OPT_BATCH,     MTPOOL_OPT_CACHE_BYTES, MTPOOL_OPT_LIMIT,
                                     MTPOOL_OPT_HUGEPAGES, MTPOOL_OPT_TRACE,       MTPOOL_OPT_STATS,
                                     MTPOOL_OPT_RETAIN,    MTPOOL_OPT_PROFILE};
    for (size_t i = 0; i < COUNT(options); i++) {
        for (size_t value = 2; value-- > 0;) {
            set_option(options[i], value);
            assert_size(mtpool_get_option(options[i]), value);
        }
    }
}

TEST(batch, starts_at_twenty)
{
    cr_assert(mtpool_alloc(64));
    assert_size(stats_now().cached_bytes, 19 * 64);
}

TEST(batch, follows_demand)
{
    cr_assert(refills_for(COUNT(blocks), 64) < COUNT(blocks) / 20 / 4);
}

TEST(batch, of_scattered_blocks_is_flushed_in_short_pieces)
{
    enum { MANY = 1 << 14, ODD_STEP = 1237 };
    static void *many[MANY];
    assert_size(allocate_up_to(MANY, 64, many), MANY);
    while (stats_now().cached_bytes > 0) /* what a refill left is not scattered */
        cr_assert(mtpool_alloc(64));
    size_t cached = 0, longest = 0;
    for (size_t i = 0; i < MANY / 2; i++) {
        mtpool_free(many[i * ODD_STEP % MANY]);
        size_t now = stats_now().cached_bytes, flushed = (cached + 64 - now) / 64;
        longest = flushed > longest ? flushed : longest;
        cached = now;
    }
    cr_assert(longest >= 20 && longest <= 128, "%zu blocks", longest);
    cr_assert(cached <= 128 * 64, "%zu bytes", cached);
}

TEST(batch, when_fixed_is_the_size_of_every_refill_and_flush)
{
    const size_t batches[] = {1, 7, 4096, 200};
    for (size_t i = 0; i < COUNT(batches); i++) {
        set_option(MTPOOL_OPT_BATCH, batches[i]);
        assert_size(refills_for(4 * batches[i], 32), 4);
        assert_size(allocate_up_to(4 * batches[i], 32, blocks), 4 * batches[i]);
        size_t flushes = stats_now().flushes;
        free_each(4 * batches[i], blocks);
        flushes = stats_now().flushes - flushes;
        assert_size(stats_now().cached_bytes, (4 - flushes) * batches[i] * 32);
    }
}

TEST(batch, of_one_bucket_leaves_the_others_alone)
{
    set_option(MTPOOL_OPT_BATCH, 10);
    cr_assert_eq(mtpool_set_batch(60, 100), 0);
    assert_size(refills_for(1000, 64), 10);
    assert_size(refills_for(1000, 56), 100);
    cr_assert_eq(mtpool_set_batch(64, 0), 0);
    cr_assert(refills_for(1000, 64) <= 50);
}

TEST(batch, starts_afresh_on_going_back_to_auto)
{
    set_option(MTPOOL_OPT_BATCH, 4096);
    mtpool_free(mtpool_alloc(64));
    set_option(MTPOOL_OPT_BATCH, 0);
    mtpool_free(mtpool_alloc(64));
    assert_size(stats_now().cached_bytes, (size_t)20 * 64);
}

static void assert_cache_within(size_t budget)
{
    for (size_t size = 8; size <= 128; size += 8) {
        free_each(allocate_up_to(5000, size, blocks), blocks);
        cr_assert(stats_now().cached_bytes <= budget, "%zu of %zu", stats_now().cached_bytes,
                  budget);
    }
    assert_nothing_live();
}

TEST(budget, bounds_the_cache_as_it_is_lowered_to_nothing)
{
    for (size_t budget = MIB; budget > 0;) {
        budget /= 8;
        set_option(MTPOOL_OPT_CACHE_BYTES, budget);
        assert_cache_within(budget);
    }
}

TEST(budget, outranks_a_fixed_batch)
{
    set_option(MTPOOL_OPT_BATCH, 4096);
    set_option(MTPOOL_OPT_CACHE_BYTES, 20 * KIB);
    assert_cache_within(20 * KIB);
}

static void assert_pool_serves_up_to(size_t asked)
{
    size_t largest = mtpool_get_option(MTPOOL_OPT_MAX_BYTES);
    cr_assert(largest >= asked && largest <= asked + asked / 4 + 64, "%zu", largest);
    for (size_t size = 129; size <= largest + 1; size = mtpool_good_size(size) + 1) {
        assert_size(allocate_up_to(50, size, blocks), 50);
        cr_assert_eq(mtpool_owns(blocks[0]), size <= largest, "size %zu", size);
        size_t usable = mtpool_usable_size(blocks[0]);
        cr_assert(usable <= size + size / 4 + 64, "%zu for %zu", usable, size);
        assert_apart(50, blocks, size, 16);
        mtpool_free_sized(blocks[0], size);
        mtpool_free_sized(blocks[1], usable);
        free_each(48, blocks + 2);
    }
    mtpool_trim();
    assert_nothing_live();
}

TEST(max_bytes, adds_four_buckets_per_doubling)
{
    set_option(MTPOOL_OPT_MAX_BYTES, 8192);
    size_t buckets = 0;
    for (size_t size = 1; size <= 8192; size = mtpool_good_size(size) + 1)
        buckets++;
    assert_size(buckets, 16 + 6 * 4);
    assert_pool_serves_up_to(8192);
}

TEST(max_bytes, rounds_up_to_a_bucket)
{
    set_option(MTPOOL_OPT_MAX_BYTES, 1000);
    assert_size(mtpool_get_option(MTPOOL_OPT_MAX_BYTES), 1024);
    assert_pool_serves_up_to(1024);
}

TEST(max_bytes, holds_in_debug_mode)
{
    set_option(MTPOOL_OPT_MAX_BYTES, 8192);
    set_option(MTPOOL_OPT_DEBUG, 1);
    assert_pool_serves_up_to(8192);
}

TEST(max_bytes, lets_the_pool_serve_larger_alignments)
{
    set_option(MTPOOL_OPT_MAX_BYTES, SIZE_MAX);
    for (size_t alignment = 16; alignment <= 8192; alignment *= 2) {
        for (size_t size = 1; size <= 8192; size += 61) {
            void *first = mtpool_aligned_alloc(alignment, size);
            void *second = mtpool_aligned_alloc(alignment, size);
            cr_assert(mtpool_owns(first));
            cr_assert(is_aligned(first, alignment) && is_aligned(second, alignment));
            mtpool_free_aligned_sized(first, alignment, size);
            mtpool_free(second);
        }
    }
    assert_nothing_live();
}

TEST(force_malloc, sends_blocks_and_objects_to_malloc)
{
    set_option(MTPOOL_OPT_FORCE_MALLOC, 1);
    mtpool_objpool *pool = mtpool_objpool_create(&(mtpool_objpool_config){.size = 8, .initial = 9});
    cr_assert_not(mtpool_owns(mtpool_alloc(8)) || mtpool_owns(mtpool_objpool_alloc(pool)));
    mtpool_stats stats = stats_now();
    cr_assert(stats.live_bytes >= 16);
    assert_size(stats.first_level_bytes, stats.live_bytes);
    assert_size(stats.peak_committed_bytes, 0);
}
