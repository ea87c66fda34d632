/* mtpool_compact. */
#include "work.h"

enum { MOST = 200000 };

static void *blocks[MOST];

static void make_sparse(size_t count, size_t size)
{
    uint64_t random = 1;
    for (size_t i = 0; i < count; i++)
        CHECK((blocks[i] = door_alloc(size)));
    for (size_t i = 0; i < count; i++) {
        if (random_below(&random, 10) == 0) {
            fill(blocks[i], size, i);
        } else {
            door_free(blocks[i]);
            blocks[i] = nullptr;
        }
    }
}

/* In an order that has nothing to do with addresses, as a hash table's has not. */
static size_t make_a_pass(size_t count)
{
    size_t moves = 0;
    errno = EDOM;
    for (size_t step = 0; step < count; step++) {
        size_t i = (size_t)((uint64_t)step * 100003 % count), was = unknown((uintptr_t)blocks[i]);
        blocks[i] = mtpool_compact(blocks[i]);
        CHECK(!was == !blocks[i]);
        moves += unknown((uintptr_t)blocks[i]) != was;
    }
    CHECK(errno == EDOM);
    return moves;
}

static void check_and_free(size_t count, size_t size)
{
    check_heap();
    for (size_t i = 0; i < count; i++) {
        if (blocks[i]) {
            CHECK(holds(blocks[i], size, i));
            door_free_sized(blocks[i], size);
        }
    }
    check_nothing_stranded();
}

static void check_one_pass_is_enough(size_t count, size_t size)
{
    make_sparse(count, size);
    size_t live = stats_now().live_bytes;
    CHECK_LE(1, make_a_pass(count));
    mtpool_thread_flush();
    mtpool_stats stats = stats_now();
    CHECK_EQ(stats.live_bytes, live);
    CHECK_LE(stats.committed_bytes - stats.retained_bytes, live / 10 * 13 + 4 * DOOR_SLACK);
    check_and_free(count, size);
}

CASE(compact, one_pass_packs_small_blocks)
{
    check_one_pass_is_enough(MOST, 128);
}

CASE(compact, one_pass_packs_larger_blocks)
{
    serve_every_size();
    check_one_pass_is_enough(MOST / 5, 1000);
}

CASE(compact, leaves_a_dense_heap_alone)
{
    for (size_t i = 0; i < MOST; i++)
        CHECK((blocks[i] = door_alloc(64)));
    CHECK_LE(make_a_pass(MOST), MOST / 50);
}

CASE(compact, takes_null_and_blocks_of_any_size)
{
    CHECK(!mtpool_compact(nullptr));
    for (size_t size = 1; size < 64 * MIB; size *= 7) {
        void *block = door_alloc(size);
        stamp(block, size, 1);
        CHECK(has_stamp(block = mtpool_compact(block), size, 1));
        door_free_sized(block, size);
    }
    check_nothing_stranded();
}

CASE(compact, does_not_fail_at_the_limit)
{
    make_sparse(MOST / 10, 64);
    set_option(MTPOOL_OPT_LIMIT, 1);
    make_a_pass(MOST / 10);
    set_option(MTPOOL_OPT_LIMIT, 0);
    CHECK_EQ(stats_now().failures, 0);
    check_and_free(MOST / 10, 64);
}

CASE(compact, works_in_debug_mode)
{
    set_option(MTPOOL_OPT_DEBUG, 1);
    make_sparse(MOST / 10, 60);
    make_a_pass(MOST / 10);
    check_and_free(MOST / 10, 60);
}

static void churn_and_trim(size_t number)
{
    churn();
    if (number == 0)
        mtpool_trim();
}

CASE(compact, works_while_others_allocate_and_trim)
{
    make_sparse(scaled(MOST), 64);
    struct crowd others = crowd_repeat(2, churn_and_trim);
    make_a_pass(scaled(MOST));
    crowd_stop(others);
    check_and_free(scaled(MOST), 64);
}
