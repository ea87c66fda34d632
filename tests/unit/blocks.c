#include "unit.h"

#include <malloc.h>
#include <stdlib.h>

TEST(blocks, small_sizes_round_up_to_eight_and_come_from_the_pool)
{
    for (size_t size = 1; size <= 128; size++) {
        void *block = mtpool_alloc(size);
        cr_assert(mtpool_owns(block));
        assert_size(mtpool_usable_size(block), (size + 7) / 8 * 8);
        assert_size(mtpool_good_size(size), (size + 7) / 8 * 8);
        mtpool_free(block);
    }
}

TEST(blocks, larger_sizes_come_from_malloc)
{
    for (size_t size = 129; size < 4 * MIB; size *= 3) {
        void *block = mtpool_alloc(size);
        cr_assert_not(mtpool_owns(block));
        assert_size(mtpool_usable_size(block), malloc_usable_size(block));
        cr_assert(mtpool_good_size(size) >= size);
        cr_assert(mtpool_good_size(size) <= mtpool_usable_size(block));
        mtpool_free(block);
    }
}

TEST(blocks, neighbours_have_no_header_between_them)
{
    for (size_t size = 8; size <= 128; size += 8) {
        uintptr_t first = (uintptr_t)mtpool_alloc(size), second = (uintptr_t)mtpool_alloc(size);
        assert_size(second - first, size);
    }
}

TEST(blocks, the_last_one_freed_is_the_next_one_given)
{
    void *block = mtpool_alloc(40);
    size_t address = unknown((uintptr_t)block);
    mtpool_free(block);
    assert_size(unknown((uintptr_t)mtpool_alloc(33)), address);
}

TEST_EVERY_MODE(blocks, are_aligned_and_never_overlap)
{
    void *blocks[100];
    for (size_t size = 1; size <= 300; size++) {
        assert_size(allocate_up_to(COUNT(blocks), size, blocks), COUNT(blocks));
        cr_assert(mtpool_usable_size(blocks[0]) >= size);
        assert_apart(COUNT(blocks), blocks, size, promised_alignment(size));
        free_each(COUNT(blocks), blocks);
    }
    assert_nothing_live();
}

TEST_EVERY_MODE(blocks, size_zero_is_a_unique_block)
{
    void *blocks[] = {mtpool_alloc(0),
                      mtpool_alloc(0),
                      mtpool_try_alloc(0),
                      mtpool_calloc(0, 8),
                      mtpool_calloc(8, 0),
                      mtpool_realloc(nullptr, 0),
                      mtpool_aligned_alloc(8, 0),
                      mtpool_hook_malloc(0),
                      mtpool_hook_calloc(0, 0)};
    for (size_t i = 0; i < COUNT(blocks); i++) {
        cr_assert(blocks[i], "call %zu", i);
        for (size_t j = 0; j < i; j++)
            cr_assert(unknown((uintptr_t)blocks[i]) != (uintptr_t)blocks[j]);
    }
    mtpool_free_sized(blocks[0], 0);
    free_each(COUNT(blocks) - 1, blocks + 1);
    assert_nothing_live();
}

TEST_EVERY_MODE(blocks, null_is_freed_as_nothing)
{
    for (int warm = 0; warm < 2; warm++) {
        mtpool_free((void *)unknown(0));
        mtpool_free_sized(nullptr, 16);
        mtpool_free_sized(nullptr, 1000);
        mtpool_free_aligned_sized(nullptr, 64, 64);
        assert_size(mtpool_usable_size(nullptr), 0);
        assert_nothing_live();
        mtpool_free(mtpool_alloc(16));
    }
}

TEST_EVERY_MODE(blocks, a_free_keeps_errno)
{
    static void *blocks[100000];
    for (size_t size = 128; size <= 129; size++) {
        size_t count = allocate_up_to(COUNT(blocks), size, blocks);
        errno = EDOM;
        free_each(count, blocks);
        cr_assert_eq(errno, EDOM);
    }
}

TEST_EVERY_MODE(blocks, a_sized_free_takes_any_size_up_to_the_usable_one)
{
    for (size_t size = 0; size <= 200; size++) {
        for (size_t said = size, usable = size; said <= usable; said++) {
            void *block = mtpool_alloc(size);
            usable = mtpool_usable_size(block);
            fill(block, usable, 1);
            mtpool_free_sized(block, said);
        }
    }
    mtpool_trim();
    assert_nothing_live();
}

TEST_EVERY_MODE(blocks, calloc_clears_a_block_that_was_used)
{
    for (size_t size = 1; size <= 300; size++) {
        void *used = mtpool_alloc(size);
        fill(used, size, size);
        mtpool_free(used);
        void *block = mtpool_calloc(size, 1);
        cr_assert(block && is_zero(block, size), "size %zu", size);
        fill(block, size, size);
        mtpool_free_sized(block, size);
        void *of_constant_size = mtpool_calloc(5, 9);
        cr_assert(is_zero(of_constant_size, 45));
        fill(of_constant_size, 45, size);
        mtpool_free(of_constant_size);
    }
}

TEST(blocks, calloc_and_realloc_leave_the_neighbours_alone)
{
    for (size_t size = 8; size <= 128; size += 8) {
        void *row[3] = {};
        assert_size(allocate_up_to(3, size, row), 3);
        for (size_t i = 0; i < 3; i++)
            fill(row[i], size, i);
        mtpool_free(row[1]);
        cr_assert_eq(mtpool_calloc(1, size), row[1]);
        mtpool_free(row[1]);
        cr_assert_eq(mtpool_realloc(mtpool_alloc(size == 128 ? 120 : 128), size), row[1]);
        cr_assert(holds(row[0], size, 0) && holds(row[2], size, 2), "size %zu", size);
    }
}

TEST_EVERY_MODE(blocks, strdup_copies_the_text)
{
    char text[300] = "";
    for (size_t length = 0; length < sizeof text; length++) {
        memset(text, 'a' + (int)(length % 26), length);
        char *copy = mtpool_strdup(text);
        cr_assert_str_eq(copy, text);
        mtpool_free_sized(copy, length + 1);
    }
    assert_nothing_live();
}

TEST_EVERY_MODE(blocks, aligned_alloc_honours_every_power_of_two)
{
    const size_t sizes[] = {0, 1, 8, 24, 64, 100, 128, 129, 5000};
    void *blocks[4];
    for (size_t alignment = 1; alignment <= MIB; alignment *= 2) {
        for (const size_t *size = sizes; size < sizes + COUNT(sizes); size++) {
            for (size_t i = 0; i < COUNT(blocks); i++)
                blocks[i] = mtpool_aligned_alloc(alignment, *size);
            assert_apart(COUNT(blocks), blocks, *size, alignment);
            mtpool_free_aligned_sized(blocks[0], alignment, *size);
            (mtpool_free_aligned_sized)(blocks[1], alignment, *size);
            free_each(2, blocks + 2);
        }
    }
    mtpool_trim();
    assert_nothing_live();
}

TEST_EVERY_MODE(blocks, an_alignment_that_is_no_power_of_two_is_invalid)
{
    mtpool_free(mtpool_alloc(24));
    const size_t alignments[] = {0, 3, 12, 24, 4097, SIZE_MAX};
    for (size_t i = 0; i < COUNT(alignments); i++)
        assert_fails_with(EINVAL, mtpool_aligned_alloc(alignments[i], 24));
}

TEST(blocks, owns_only_what_is_in_its_chunks)
{
    static int in_data;
    int on_stack = 0;
    cr_assert_not(mtpool_owns(&on_stack));
    char *block = mtpool_alloc(64), *foreign = calloc(1, 64);
    cr_assert(mtpool_owns(block) && mtpool_owns(block + 63));
    const void *others[] = {nullptr, &in_data, &on_stack, foreign, (void *)UINTPTR_MAX};
    for (size_t i = 0; i < COUNT(others); i++)
        cr_assert_not(mtpool_owns(others[i]), "address %zu", i);
    free(foreign);
}

TEST(blocks, linking_the_library_leaves_malloc_alone)
{
    char *text = strdup("from malloc");
    assert_nothing_live();
    cr_assert_not(mtpool_owns(text));
    free(text);
}

TEST_EVERY_MODE(blocks, exported_functions_and_inline_calls_mix)
{
    void *(*volatile alloc)(size_t) = mtpool_alloc;
    void (*volatile release)(void *) = mtpool_free;
    void (*volatile release_sized)(void *, size_t) = mtpool_free_sized;
    for (size_t size = 0; size <= 200; size++) {
        mtpool_free(alloc(size));
        release(mtpool_try_alloc(size));
        release_sized(mtpool_alloc(size), size);
        release((mtpool_calloc)(1, size));
        release((mtpool_aligned_alloc)(32, size));
    }
    assert_nothing_live();
    mtpool_stats stats;
    cr_assert(alloc(8));
    mtpool_get_stats_sized(&stats, sizeof stats);
    cr_assert(stats.live_bytes >= 8);
}

/* ---- Batch calls ---- */

TEST_EVERY_MODE(batch_calls, give_and_take_any_count_of_either_level)
{
    static void *blocks[10000];
    const size_t sizes[] = {0, 8, 50, 128, 129}, counts[] = {0, 1, 19, 21, 500, COUNT(blocks)};
    for (const size_t *size = sizes; size < sizes + COUNT(sizes); size++) {
        for (const size_t *count = counts; count < counts + COUNT(counts); count++) {
            assert_size(mtpool_alloc_batch(*size, *count, blocks), *count);
            assert_apart(*count, blocks, *size, promised_alignment(*size));
            mtpool_free_batch(*size, *count, blocks);
            assert_nothing_live();
        }
    }
}

TEST_EVERY_MODE(batch_calls, mix_with_single_calls)
{
    void *blocks[1000];
    for (int round = 0; round < 3; round++) {
        assert_size(mtpool_alloc_batch(48, COUNT(blocks), blocks), COUNT(blocks));
        free_each(COUNT(blocks), blocks);
        mtpool_free_batch(48, allocate_up_to(COUNT(blocks), 48, blocks), blocks);
    }
    assert_nothing_live();
}

TEST_EVERY_MODE(batch_calls, skip_null)
{
    void *blocks[] = {nullptr, mtpool_alloc(32), nullptr, mtpool_alloc(32)};
    mtpool_free_batch(32, COUNT(blocks), blocks);
    assert_nothing_live();
}

TEST(batch_calls, say_how_many_they_got_at_the_limit)
{
    void *blocks[2000];
    set_option(MTPOOL_OPT_LIMIT, 1000 * 64);
    assert_size(mtpool_alloc_batch(64, COUNT(blocks), blocks), 1000);
    cr_assert_eq(errno, ENOMEM);
    assert_apart(1000, blocks, 64, 16);
}

/* ---- Hooks ---- */

TEST_EVERY_MODE(hooks, always_align_to_sixteen)
{
    for (size_t size = 0; size <= 200; size++) {
        void *blocks[] = {mtpool_hook_malloc(size),           mtpool_hook_malloc(size),
                          mtpool_hook_calloc(size, 1),        mtpool_hook_calloc(1, size),
                          mtpool_hook_realloc(nullptr, size), mtpool_hook_realloc(nullptr, size)};
        cr_assert(is_zero(blocks[2], size) && is_zero(blocks[3], size));
        assert_apart(COUNT(blocks), blocks, size, 16);
        for (size_t i = 0; i < COUNT(blocks); i++) {
            blocks[i] = mtpool_hook_realloc(blocks[i], size + 9);
            cr_assert(is_aligned(blocks[i], 16) && holds(blocks[i], size, i));
        }
        free_each(COUNT(blocks), blocks);
    }
    assert_nothing_live();
}
