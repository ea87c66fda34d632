/* The promises of small blocks, for sizes up to tens of MiB and wherever the boundary lies. */
#include "unit.h"

#define TEST_EVERY_BOUNDARY(name)                                                                  \
    static void name();                                                                            \
    TEST_UP_TO(SIZE_MAX, every_size, name, name)                                                   \
    TEST_UP_TO(3000, every_size, name##_up_to_3000, name)                                          \
    TEST_UP_TO(MIB, every_size, name##_up_to_1m, name)                                             \
    static void name()

/* Steps of about a third, so that buckets, runs and mappings are each met several times. */
#define EACH_SIZE(size) for (size_t size = 100; (size) < 70 * MIB; (size) += 1 + (size) / 3)

/* A bucket with a small span, one with a large span, a run and a mapping. */
static const size_t kinds[] = {1000, 100 * KIB, 3 * MIB + 1, 33 * MIB};

static bool is_pooled(size_t size)
{
    return size <= mtpool_get_option(MTPOOL_OPT_MAX_BYTES);
}

static void assert_all_came_back()
{
    mtpool_trim();
    assert_nothing_live();
    assert_size(stats_now().committed_bytes, 0);
}

static void use_three_blocks_of(size_t size)
{
    char *blocks[3];
    size_t usable[3], live = 0;
    for (size_t i = 0; i < 3; i++) {
        cr_assert(is_aligned(blocks[i] = mtpool_alloc(size), promised_alignment(size)), "%zu",
                  size);
        live += usable[i] = mtpool_usable_size(blocks[i]);
        cr_assert(size <= mtpool_good_size(size) && mtpool_good_size(size) <= usable[i], "%zu",
                  size);
        cr_assert(usable[i] <= size + size / 4 + 128, "%zu for %zu", usable[i], size);
        cr_assert_eq(mtpool_owns(blocks[i]), is_pooled(size), "%zu", size);
        cr_assert_eq(mtpool_owns(blocks[i] + usable[i] - 1), is_pooled(size), "%zu", size);
        stamp(blocks[i], usable[i], i);
        for (size_t j = 0; j < i; j++)
            cr_assert((uintptr_t)blocks[i] + usable[i] <= (uintptr_t)blocks[j] ||
                      (uintptr_t)blocks[j] + usable[j] <= (uintptr_t)blocks[i]);
    }
    assert_size(stats_now().live_bytes, live);
    assert_size(stats_now().first_level_bytes, is_pooled(size) ? 0 : live);
    for (size_t i = 0; i < 3; i++) {
        cr_assert(has_stamp(blocks[i], usable[i], i), "%zu", size);
        blocks[i][usable[i] - 1] = 1;
    }
    errno = EDOM;
    mtpool_free(blocks[0]);
    mtpool_free_sized(blocks[1], size);
    mtpool_free_sized(blocks[2], usable[2]);
    cr_assert_eq(errno, EDOM);
}

TEST_EVERY_BOUNDARY(blocks_are_apart_counted_and_freed_in_every_way)
{
    EACH_SIZE (size)
        use_three_blocks_of(size);
    assert_all_came_back();
}

TEST_EVERY_BOUNDARY(sizes_next_to_a_boundary_are_served)
{
    const size_t edges[] = {4 * KIB, 64 * KIB, 256 * KIB, 320 * KIB, MIB, 32 * MIB};
    const size_t offsets[] = {0, 1, 2, 65, 66};
    for (size_t i = 0; i < COUNT(edges); i++)
        for (size_t j = 0; j < COUNT(offsets); j++)
            use_three_blocks_of(edges[i] - 1 + offsets[j]);
    for (size_t size = 129; size < 2 * MIB; size = mtpool_good_size(size) + 1 + size / 64)
        use_three_blocks_of(mtpool_good_size(size));
    assert_all_came_back();
}

TEST_EVERY_BOUNDARY(any_alignment_is_honoured)
{
    const size_t sizes[] = {1, 3000, 4 * KIB, 5000, 64 * KIB, 200 * KIB, MIB + 1, 33 * MIB};
    for (size_t alignment = 16; alignment <= 64 * MIB; alignment *= 2) {
        for (const size_t *size = sizes; size < sizes + COUNT(sizes); size++) {
            char *blocks[2];
            for (size_t i = 0; i < COUNT(blocks); i++) {
                blocks[i] = mtpool_aligned_alloc(alignment, *size);
                cr_assert(is_aligned(blocks[i], alignment), "%zu at %zu", *size, alignment);
                cr_assert(mtpool_usable_size(blocks[i]) >= *size);
                cr_assert(mtpool_owns(blocks[i]) || !is_pooled(SIZE_MAX));
                blocks[i][0] = blocks[i][*size - 1] = (char)i;
            }
            cr_assert(blocks[0][0] == 0 && blocks[0][*size - 1] == 0);
            mtpool_free_aligned_sized(blocks[0], alignment, *size);
            mtpool_free(blocks[1]);
        }
    }
    assert_all_came_back();
}

/* Each size gets pages that other sizes have written, some of them released in between. */
TEST_EVERY_BOUNDARY(calloc_clears_what_any_size_left)
{
    uint64_t random = 1;
    void *held[8] = {};
    for (int i = 0; i < 300; i++) {
        size_t size = 1 + random_below(&random, (size_t)2 * KIB << random_below(&random, 11));
        void **place = &held[random_below(&random, COUNT(held))];
        mtpool_free(*place);
        if (i % 50 == 0)
            mtpool_trim();
        *place = mtpool_calloc(size, 1);
        cr_assert(*place && is_zero(*place, size), "size %zu", size);
        memset(*place, 0xff, mtpool_usable_size(*place));
    }
    free_each(COUNT(held), held);
    for (int i = 0; i < 2; i++) {
        char *huge = mtpool_calloc(33, MIB);
        for (size_t offset = 0; offset < 33 * MIB; offset += 8 * MIB)
            cr_assert_eq(((volatile char *)huge)[offset]++, 0);
        mtpool_free(huge);
    }
}

TEST_EVERY_BOUNDARY(realloc_goes_between_any_two_kinds)
{
    const size_t sizes[] = {8, 1000, 3100, 100 * KIB, 300 * KIB, 2 * MIB, 33 * MIB, 40 * MIB};
    for (const size_t *from = sizes; from < sizes + COUNT(sizes); from++) {
        for (const size_t *to = sizes; to < sizes + COUNT(sizes); to++) {
            size_t kept = *from < *to ? *from : *to;
            char *block = mtpool_alloc(*from);
            fill(block, 8, 1);
            fill(block + kept - 8, 8, 1);
            block = mtpool_realloc(block, *to);
            cr_assert(block && holds(block, 8, 1) && holds(block + kept - 8, 8, 1), "%zu to %zu",
                      *from, *to);
            cr_assert(mtpool_usable_size(block) >= *to);
            assert_size(stats_now().live_bytes, mtpool_usable_size(block));
            block[*to - 1] = 1;
            mtpool_free_sized(block, *to);
        }
    }
    assert_all_came_back();
}

/* A block that keeps growing may be given room to spare, which its owner need not know of. */
TEST_EVERY_BOUNDARY(a_grown_block_is_freed_with_the_size_asked_for)
{
    for (size_t last = 150; last < 50 * MIB; last += last / 2) {
        void *blocks[2] = {};
        size_t size = 0;
        for (size_t next = 100 + last / 8; next <= last; size = next, next += next / 5) {
            for (size_t i = 0; i < COUNT(blocks); i++) {
                blocks[i] = mtpool_realloc(blocks[i], next);
                cr_assert(blocks[i] && has_stamp(blocks[i], size < MIB ? size : MIB, i));
                stamp(blocks[i], next < MIB ? next : MIB, i);
            }
        }
        mtpool_free_sized(blocks[0], size);
        mtpool_free_sized(blocks[1], mtpool_usable_size(blocks[1]));
    }
    assert_all_came_back();
}

TEST_EVERY_BOUNDARY(batch_calls_take_any_size)
{
    for (size_t i = 0; i < COUNT(kinds); i++) {
        void *blocks[5];
        assert_size(mtpool_alloc_batch(kinds[i], COUNT(blocks), blocks), COUNT(blocks));
        assert_apart(COUNT(blocks), blocks, 1000, 16);
        mtpool_free_batch(kinds[i], COUNT(blocks), blocks);
    }
    assert_all_came_back();
}

static void *evictable[8];
static size_t evictable_count, asked_for;

static bool evict(size_t size)
{
    asked_for = size;
    if (evictable_count == 0)
        return false;
    mtpool_free(evictable[--evictable_count]);
    return true;
}

TEST_EVERY_BOUNDARY(the_limit_and_its_handler_cover_every_kind)
{
    for (const size_t *size = kinds; size < kinds + COUNT(kinds); size++) {
        size_t limit = mtpool_good_size(*size) / 2 * 7;
        mtpool_set_oom_handler(nullptr);
        set_option(MTPOOL_OPT_LIMIT, limit);
        evictable_count = allocate_up_to(COUNT(evictable), *size, evictable);
        assert_size(evictable_count, 3);
        cr_assert(stats_now().live_bytes + stats_now().cached_bytes <= limit);
        assert_fails_with(ENOMEM, mtpool_calloc(1, *size));
        assert_fails_with(ENOMEM, mtpool_realloc(evictable[0], 2 * *size));

        mtpool_set_oom_handler(evict);
        void *block = mtpool_alloc(*size);
        cr_assert(block);
        assert_size(asked_for, *size);
        assert_size(evictable_count, 2);
        set_option(MTPOOL_OPT_LIMIT, 1);
        cr_assert(block = mtpool_realloc(block, *size / 2));
        mtpool_free_sized(block, *size / 2);
        free_each(evictable_count, evictable);
    }
    assert_all_came_back();
}

TEST_EVERY_BOUNDARY(more_than_the_address_space_is_refused_and_harms_nothing)
{
    size_t too_much = unknown(SIZE_MAX / 2 - MIB);
    if (sizeof(void *) < 8)
        too_much = unknown(SIZE_MAX - 4 * MIB);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        void *block = mtpool_alloc(kinds[i]);
        fill(block, 1000, i);
        assert_fails_with(ENOMEM, mtpool_alloc(too_much));
        assert_fails_with(ENOMEM, mtpool_calloc(1, too_much));
        assert_fails_with(ENOMEM, mtpool_aligned_alloc(2 * MIB, too_much));
        assert_fails_with(ENOMEM, mtpool_realloc(block, too_much));
        assert_fails_with(ENOMEM, mtpool_realloc(block, unknown(SIZE_MAX - 100)));
        cr_assert(holds(block, 1000, i));
        mtpool_free_sized(block, kinds[i]);
    }
    assert_all_came_back();
}

TEST(every_size, a_batch_may_be_set_for_any_bucket)
{
    void *blocks[12];
    set_option(MTPOOL_OPT_MAX_BYTES, SIZE_MAX);
    cr_assert_eq(mtpool_set_batch(20 * KIB, 4), 0);
    cr_assert_eq(mtpool_set_batch(MIB, 4), EINVAL);
    assert_size(allocate_up_to(COUNT(blocks), 20 * KIB, blocks), COUNT(blocks));
    assert_size(stats_now().refills, 3);
}

TEST(every_size, buffers_in_a_cache_stay_within_the_budget)
{
    void *blocks[20];
    set_option(MTPOOL_OPT_MAX_BYTES, SIZE_MAX);
    set_option(MTPOOL_OPT_CACHE_BYTES, 512 * KIB);
    for (size_t size = 200; size < MIB; size += size / 4) {
        free_each(allocate_up_to(COUNT(blocks), size, blocks), blocks);
        cr_assert(stats_now().cached_bytes <= 512 * KIB, "after size %zu", size);
    }
}
