/* What any policy for batches must do. Its constants are free to change. */
#include "parts.h"

#include "../../lib/cache/batch.h"

/* More than any policy needs to settle. */
enum { MANY_MISSES = 1000 };

enum pattern { ALWAYS_DRY, ALWAYS_OVER, SWINGING, PATTERNS };

static uint64_t seed = 1;
static struct demand demand;
static size_t block_bytes, first_batch, batch;

static void open_list(size_t size, bool of_objpool)
{
    demand = (struct demand){};
    block_bytes = size;
    batch = first_batch = mtp_batch_first(size, of_objpool);
    CHECK(batch >= 1 && batch <= MAX_BATCH);
}

/* As a cache does, with the checks that its arrays depend on. */
static void miss_once(enum miss miss, enum spread spread)
{
    size_t full = 2 * batch;
    note_miss(&demand, miss);
    if (is_review_due(&demand))
        batch = mtp_batch_review(&demand, batch, block_bytes);
    CHECK(batch >= 1 && batch <= MAX_BATCH);
    if (miss == RAN_OVER && full >= 2 * batch) {
        CHECK_LE(mtp_batch_to_keep(full, batch) + 1, 2 * batch);
        demand.spread = (uint8_t)spread;
    }
}

static void miss_often(enum pattern pattern, enum spread spread)
{
    for (size_t i = 0; i < MANY_MISSES; i++)
        miss_once(pattern == ALWAYS_OVER || (pattern == SWINGING && i % 2) ? RAN_OVER : RAN_DRY,
                  spread);
}

CASE(batch, is_never_empty_and_never_too_large_whatever_the_misses)
{
    for (size_t number = 1; number <= LAST_PLAIN_BUCKET; number++) {
        open_list(bucket_bytes(number), one_in(&seed, 2));
        for (size_t phase = 0; phase < scaled(200); phase++) {
            size_t turns = (size_t)1 << random_below(&seed, 8);
            enum spread spread = (enum spread)random_between(&seed, TOGETHER, PINNING);
            bool is_over = one_in(&seed, 2);
            for (size_t left = random_below(&seed, 300); left > 0; left--) {
                is_over ^= one_in(&seed, turns);
                miss_once(is_over ? RAN_OVER : RAN_DRY, spread);
            }
        }
    }
}

CASE(batch, grows_under_misses_and_then_settles)
{
    for (size_t number = 1; number <= LAST_PLAIN_BUCKET; number++) {
        for (enum pattern pattern = ALWAYS_DRY; pattern < PATTERNS; pattern++) {
            open_list(bucket_bytes(number), false);
            miss_often(pattern, TOGETHER);
            CHECK_LE(first_batch + (number <= SMALL_BUCKETS), batch);
            size_t settled = batch;
            miss_often(pattern, TOGETHER);
            CHECK_EQ(batch, settled);
        }
    }
}

CASE(batch, does_not_grow_for_a_single_miss)
{
    open_list(64, false);
    miss_once(RAN_DRY, TOGETHER);
    CHECK_EQ(batch, first_batch);
    CHECK(!is_streaming(&demand));
}

CASE(batch, of_larger_blocks_is_no_longer)
{
    for (enum pattern pattern = ALWAYS_DRY; pattern < PATTERNS; pattern++) {
        size_t last_first = SIZE_MAX, last_settled = SIZE_MAX;
        for (size_t number = 1; number <= LAST_PLAIN_BUCKET; number++) {
            open_list(bucket_bytes(number), false);
            miss_often(pattern, TOGETHER);
            CHECK(first_batch <= last_first && batch <= last_settled);
            last_first = first_batch;
            last_settled = batch;
        }
    }
}

CASE(batch, shrinks_while_its_blocks_pin_spans_and_recovers_afterwards)
{
    for (size_t number = 1; number <= SMALL_BUCKETS; number++) {
        open_list(bucket_bytes(number), false);
        miss_often(ALWAYS_OVER, TOGETHER);
        size_t settled = batch;
        demand.spread = PINNING;
        miss_once(RAN_OVER, PINNING);
        CHECK_LE(batch + 1, settled);
        miss_often(ALWAYS_OVER, PINNING);
        CHECK_LE(batch + 1, first_batch);
        miss_often(ALWAYS_OVER, TOGETHER);
        CHECK_EQ(batch, settled);
    }
}

CASE(batch, of_small_scattered_blocks_is_no_longer_than_of_neighbours)
{
    for (size_t number = 1; number <= SMALL_BUCKETS; number++) {
        open_list(bucket_bytes(number), false);
        miss_often(ALWAYS_OVER, TOGETHER);
        size_t together = batch;
        miss_often(ALWAYS_OVER, SCATTERED);
        CHECK_LE(batch, together);
    }
}

CASE(batch, a_stream_ends_when_it_turns)
{
    open_list(64, false);
    miss_often(ALWAYS_DRY, TOGETHER);
    for (size_t i = 0; i < MANY_MISSES; i++) {
        miss_once(RAN_DRY, TOGETHER);
        CHECK(is_streaming(&demand));
    }
    miss_once(RAN_OVER, TOGETHER);
    CHECK(!is_streaming(&demand));
}
