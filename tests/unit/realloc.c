#include "unit.h"

static void resize(size_t from, size_t to)
{
    void *block = mtpool_alloc(from);
    size_t usable = mtpool_usable_size(block);
    fill(block, usable, from);
    block = mtpool_realloc(block, to);
    cr_assert(is_aligned(block, promised_alignment(to)), "%zu to %zu", from, to);
    cr_assert(holds(block, usable < to ? usable : to, from), "%zu to %zu", from, to);
    fill(block, to, to);
    mtpool_free_sized(block, to);
}

/* A block freed with the wrong size is caught by the trim, when it reaches the pool. */
TEST_EVERY_MODE(realloc, keeps_every_usable_byte_across_every_boundary)
{
    for (size_t from = 0; from <= 160; from++)
        for (size_t to = 0; to <= 160; to++)
            resize(from, to);
    resize(100, MIB);
    resize(MIB, 4 * MIB);
    resize(MIB, 100);
    mtpool_trim();
    assert_nothing_live();
}

TEST_EVERY_MODE(realloc, keeps_the_bytes_between_the_new_size_and_its_usable_size)
{
    unsigned char *block = mtpool_alloc(64);
    memset(block, 7, 64);
    block = mtpool_realloc(block, 20);
    size_t kept = mtpool_good_size(20);
    cr_assert_eq(block[kept - 1], 7);
    mtpool_free(block);
}

TEST(realloc, does_so_with_more_buckets)
{
    set_option(MTPOOL_OPT_MAX_BYTES, 8192);
    for (size_t from = 120; from <= 10000; from += from / 16) {
        for (size_t to = 120; to <= 10000; to += to / 16)
            resize(from, to);
        resize(mtpool_good_size(from), mtpool_good_size(from) + 1);
    }
    mtpool_trim();
    assert_nothing_live();
}

TEST(realloc, moves_only_when_the_bucket_or_level_changes)
{
    void *block = mtpool_alloc(17);
    size_t address = unknown((uintptr_t)block);
    assert_size((uintptr_t)(block = mtpool_realloc(block, 24)), address);
    assert_size(mtpool_usable_size(block = mtpool_realloc(block, 16)), 16);
    cr_assert_not(mtpool_owns(block = mtpool_realloc(block, 129)));
    cr_assert(mtpool_owns(block = mtpool_realloc(block, 128)));
    assert_size(mtpool_usable_size(mtpool_realloc(block, 0)), 8);
}

TEST_EVERY_MODE(realloc, takes_an_over_aligned_block)
{
    for (size_t to = 8; to <= 8192; to *= 4) {
        void *block = mtpool_aligned_alloc(1024, 8);
        fill(block, 8, to);
        block = mtpool_realloc(block, to);
        cr_assert(holds(block, 8, to));
        mtpool_free_sized(block, to);
    }
    assert_nothing_live();
}

TEST_EVERY_MODE(realloc, leaves_the_old_block_whole_when_it_fails)
{
    set_option(MTPOOL_OPT_LIMIT, 64 * KIB);
    cr_assert(mtpool_alloc(32 * KIB));
    size_t others = stats_now().live_bytes;
    for (size_t size = 100; size <= 1000; size += 900) {
        void *block = mtpool_alloc(size);
        fill(block, size, 1);
        assert_fails_with(ENOMEM, mtpool_realloc(block, 48 * KIB));
        assert_fails_with(ENOMEM, mtpool_realloc(block, unknown(SIZE_MAX)));
        cr_assert(holds(block, size, 1));
        mtpool_free_sized(block, size);
        assert_size(stats_now().live_bytes, others);
    }
}

TEST_EVERY_MODE(realloc, is_never_refused_by_the_limit_when_it_shrinks)
{
    void *block = mtpool_alloc(10000);
    fill(block, 10000, 1);
    set_option(MTPOOL_OPT_LIMIT, 1);
    const size_t sizes[] = {10000, 5000, 129, 128, 64, 63, 8, 0};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        block = mtpool_realloc(block, sizes[i]);
        cr_assert(block && holds(block, sizes[i], 1), "to %zu", sizes[i]);
    }
    mtpool_free_sized(block, 0);
    assert_nothing_live();
}
