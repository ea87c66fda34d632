/* Object pools on one thread. process/objpool.c has them on many. */
#include "unit.h"

#define POOL(...) pool_of((mtpool_objpool_config){__VA_ARGS__})

static void *objects[20000];

static mtpool_objpool *pool_of(mtpool_objpool_config config)
{
    mtpool_objpool *pool = mtpool_objpool_create(&config);
    cr_assert(pool, "size %zu, alignment %zu: errno %d", config.size, config.alignment, errno);
    return pool;
}

static size_t take(mtpool_objpool *pool, size_t most)
{
    size_t count = 0;
    while (count < most && (objects[count] = mtpool_objpool_alloc(pool)))
        count++;
    return count;
}

static void give(mtpool_objpool *pool, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        mtpool_objpool_free(pool, objects[i]);
}

static void exercise(size_t size, size_t alignment, size_t expected_alignment, size_t count)
{
    for (size_t max = 0; max <= count; max += count) {
        mtpool_objpool *pool = POOL(.size = size, .alignment = alignment, .max = max);
        for (int round = 0; round < 2; round++) {
            assert_size(take(pool, count), count);
            assert_size(mtpool_objpool_count(pool), count);
            cr_assert(stats_now().live_bytes >= count * size);
            assert_apart(count, objects, size, expected_alignment);
            give(pool, 0, count);
            assert_size(mtpool_objpool_count(pool), 0);
            assert_nothing_live();
        }
        mtpool_objpool_destroy(pool);
    }
}

TEST_EVERY_MODE(object_pools, serve_small_objects_at_their_natural_alignment)
{
    exercise(0, 0, 8, 300);
    for (size_t size = 1; size <= 300; size += size < 50 ? 1 : 25)
        exercise(size, 0, size % 16 == 0 ? 16 : size & -size, 300);
    exercise(24, 0, 8, COUNT(objects));
}

TEST_EVERY_MODE(object_pools, serve_large_objects)
{
    const size_t sizes[] = {4096, 8192, 8208, 32 * KIB, 64 * KIB, 64 * KIB + 16, MIB};
    for (size_t i = 0; i < COUNT(sizes); i++)
        exercise(sizes[i], 0, 16, 3 + 128 * KIB / sizes[i]);
}

TEST_EVERY_MODE(object_pools, serve_over_aligned_objects)
{
    for (size_t alignment = 1; alignment <= MIB; alignment *= 2) {
        exercise(24, alignment, alignment, 10);
        exercise(1000, alignment, alignment, 10);
    }
}

TEST_EVERY_MODE(object_pools, refuse_a_bad_configuration)
{
    const mtpool_objpool_config bad[] = {
        {.size = SIZE_MAX},
        {.size = SIZE_MAX - 100, .alignment = 4096},
        {.size = 8, .alignment = 24},
        {.size = 8, .initial = 11, .max = 10},
    };
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_fails_with(EINVAL, mtpool_objpool_create(&bad[i]));
    assert_fails_with(EINVAL, mtpool_objpool_create(nullptr));
}

TEST(object_pools, refuse_at_once_a_reserve_that_can_never_fit)
{
    for (size_t size = 64; size <= MIB; size *= 128) {
        mtpool_objpool_config config = {.size = size, .initial = SIZE_MAX / 32};
        cr_assert_null(mtpool_objpool_create(&config));
    }
    assert_size(stats_now().peak_committed_bytes, 0);
}

TEST_EVERY_MODE(object_pools, take_null_as_nothing)
{
    mtpool_objpool *pool = POOL(.size = 32);
    take(pool, 1);
    mtpool_objpool_free(pool, nullptr);
    (mtpool_objpool_free)(pool, nullptr);
    mtpool_objpool_discard(pool, nullptr);
    mtpool_objpool_destroy(nullptr);
    assert_size(mtpool_objpool_count(pool), 1);
}

TEST_EVERY_MODE(object_pools, grow_past_their_reserve)
{
    for (size_t size = 48; size <= 48 * KIB; size *= 1024) {
        mtpool_objpool *pool = POOL(.size = size, .initial = 20);
        assert_size(mtpool_objpool_count(pool), 0);
        assert_nothing_live();
        assert_size(take(pool, 100), 100);
        assert_apart(100, objects, size, 16);
        mtpool_objpool_destroy(pool);
    }
}

/* These fill whole spans, so the last batch finds fewer objects than it wants. */
TEST(object_pools, do_not_grow_within_their_reserve)
{
    for (size_t initial = 1024; initial <= COUNT(objects); initial *= 2) {
        mtpool_objpool *pool = pool_of((mtpool_objpool_config){.size = 64, .initial = initial});
        mtpool_trim();
        size_t committed = stats_now().committed_bytes;
        assert_size(take(pool, initial), initial);
        assert_size(stats_now().committed_bytes, committed);
        mtpool_objpool_destroy(pool);
    }
}

TEST(object_pools, keep_their_reserve_through_a_trim_and_a_reset)
{
    mtpool_objpool *pool = POOL(.size = 64, .initial = 10000);
    give(pool, 0, take(pool, 10000));
    mtpool_trim();
    cr_assert(stats_now().committed_bytes >= 10000 * 64);
    take(pool, 20000);
    mtpool_objpool_reset(pool);
    mtpool_trim();
    cr_assert(stats_now().committed_bytes >= 10000 * 64);
    mtpool_objpool_destroy(pool);
    mtpool_trim();
    assert_size(stats_now().committed_bytes, 0);
}

static bool must_not_run(size_t size)
{
    cr_assert_fail("the handler ran for %zu bytes", size);
    return false;
}

TEST_EVERY_MODE(object_pools, stop_exactly_at_max_without_the_handler)
{
    mtpool_set_oom_handler(must_not_run);
    for (size_t max = 1; max <= 10000; max *= 10) {
        mtpool_objpool *pool = POOL(.size = 40, .max = max);
        assert_size(take(pool, max + 1), max);
        assert_fails_with(EAGAIN, mtpool_objpool_alloc(pool));
        give(pool, 0, 1);
        assert_size(take(pool, 2), 1);
        mtpool_objpool_reset(pool);
        assert_size(take(pool, max + 1), max);
        mtpool_objpool_destroy(pool);
    }
    assert_size(stats_now().failures, 0);
}

TEST_EVERY_MODE(object_pools, count_towards_the_limit)
{
    set_option(MTPOOL_OPT_LIMIT, 256 * KIB);
    for (size_t size = 64; size <= 64 * KIB; size *= 32) {
        for (size_t max = 0; max <= 10000; max += 10000) {
            mtpool_objpool *pool = POOL(.size = size, .max = max);
            size_t count = take(pool, COUNT(objects));
            cr_assert_eq(errno, ENOMEM);
            cr_assert(count * size <= 256 * KIB && count * size >= 64 * KIB, "%zu", count);
            assert_size(mtpool_objpool_count(pool), count);
            mtpool_objpool_destroy(pool);
        }
    }
    cr_assert(mtpool_alloc(200 * KIB));
}

TEST_EVERY_MODE(object_pools, free_every_live_object_at_reset_and_destroy)
{
    for (size_t count = 1; count <= 10000; count *= 10) {
        mtpool_objpool *pool = POOL(.size = 72);
        give(pool, count / 2, take(pool, count));
        mtpool_objpool_reset(pool);
        assert_size(mtpool_objpool_count(pool), 0);
        assert_nothing_live();
        assert_size(take(pool, count), count);
        assert_apart(count, objects, 72, 8);
        give(pool, count / 2, count);
        mtpool_objpool_destroy(pool);
        assert_nothing_live();
    }
    mtpool_trim();
    assert_size(stats_now().committed_bytes, 0);
}

/* There are more pools than a cache has lists, so they must take turns. */
TEST_EVERY_MODE(object_pools, stay_apart_when_many_are_in_use_at_once)
{
    enum { POOLS = 200, EACH = 100 };
    mtpool_objpool *pools[POOLS];
    for (size_t i = 0; i < POOLS; i++)
        pools[i] = POOL(.size = 16 + i % 7 * 8);
    for (size_t i = 0; i < POOLS * EACH; i++)
        objects[i] = mtpool_objpool_alloc(pools[i % POOLS]);
    assert_apart(POOLS * EACH, objects, 16, 8);
    for (size_t i = 0; i < POOLS * EACH / 2; i++)
        mtpool_objpool_free(pools[i % POOLS], objects[i]);
    for (size_t i = 0; i < POOLS; i++) {
        assert_size(mtpool_objpool_count(pools[i]), EACH / 2);
        mtpool_objpool_destroy(pools[i]);
    }
    assert_nothing_live();
}

/* ---- Callbacks ---- */

struct node {
    size_t serial;
    struct node *owned;
};

static struct census {
    mtpool_objpool *pool;
    size_t constructed, destructed;
    bool refuse, alive[COUNT(objects)];
} census;

static bool construct(void *object, void *context)
{
    cr_assert(context == &census);
    mtpool_free(mtpool_alloc(1000));
    errno = EDOM;
    if (census.refuse)
        return false;
    *(struct node *)object = (struct node){.serial = census.constructed};
    return census.alive[census.constructed++] = true;
}

static void destruct(void *object, void *context)
{
    struct node *node = object;
    cr_assert(context == &census);
    cr_assert(node->serial < census.constructed && census.alive[node->serial]);
    census.alive[node->serial] = false;
    census.destructed++;
    mtpool_trim();
    mtpool_objpool_free(census.pool, node->owned);
}

static mtpool_objpool *counted_pool(size_t size, size_t max)
{
    census = (struct census){.pool = POOL(.size = size, .max = max, .construct = construct,
                                          .destruct = destruct, .context = &census)};
    return census.pool;
}

TEST_EVERY_MODE(object_callbacks, run_at_every_alloc_and_free_but_not_at_a_discard)
{
    mtpool_objpool *pool = counted_pool(sizeof(struct node), 0);
    for (size_t round = 1; round <= 3; round++) {
        give(pool, 0, take(pool, 100));
        assert_size(census.constructed, round * 100);
        assert_size(census.destructed, round * 100);
    }
    mtpool_objpool_discard(pool, mtpool_objpool_alloc(pool));
    mtpool_objpool_destroy(pool);
    assert_size(census.destructed, 300);
}

TEST_EVERY_MODE(object_callbacks, a_failed_construct_gives_the_object_back)
{
    for (size_t max = 0; max <= 1; max++) {
        mtpool_objpool *pool = counted_pool(sizeof(struct node), max);
        census.refuse = true;
        assert_fails_with(EDOM, mtpool_objpool_alloc(pool));
        assert_size(mtpool_objpool_count(pool), 0);
        census.refuse = false;
        cr_assert(mtpool_objpool_alloc(pool));
        mtpool_objpool_destroy(pool);
        assert_size(census.destructed, 1);
    }
}

/* Owners lie both before and after what they own, so a sweep in either direction meets both. */
static void sweep_owners(size_t size, size_t max, size_t count, void (*sweep)(mtpool_objpool *))
{
    mtpool_objpool *pool = counted_pool(size, max);
    assert_size(take(pool, count), count);
    for (size_t i = 0; i < count / 4; i++) {
        size_t owner = i % 2 ? i : count - 1 - i;
        ((struct node *)objects[owner])->owned = objects[count - 1 - owner];
    }
    give(pool, count / 2 - 2, count / 2);
    sweep(pool);
    assert_size(census.destructed, count);
    assert_nothing_live();
}

TEST_EVERY_MODE(object_callbacks, a_sweep_destructs_each_once_though_one_frees_another)
{
    for (size_t max = 0; max <= 5000; max += 5000) {
        sweep_owners(16, max, 20, mtpool_objpool_destroy);
        sweep_owners(48, max, 5000, mtpool_objpool_destroy);
        sweep_owners(100 * KIB, max, 20, mtpool_objpool_destroy);
        sweep_owners(48, max, 5000, mtpool_objpool_reset);
        give(census.pool, 0, take(census.pool, 10));
        mtpool_objpool_destroy(census.pool);
        assert_size(census.destructed, 5010);
    }
}
