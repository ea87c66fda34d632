/* Threads on different CPUs: when they share spans, and when they wait for each other. */
#include "inside.h"
#include "stand_in.h"

static struct link *chains[2];

static void start()
{
    end_if_stuck();
    set_option(MTPOOL_OPT_BACKGROUND, 0);
    set_option(MTPOOL_OPT_RETAIN, 256 * MIB);
    stand_in_cpu = 1;
    churn();
}

/* Frees every other block. */
static void halve(struct link *chain)
{
    for (struct link *gone; chain && (gone = chain->next); chain = chain->next) {
        chain->next = gone->next;
        mtpool_free(gone);
    }
}

static void make_second_chain(size_t)
{
    stand_in_cpu = 2;
    chains[1] = chain_new(MIB, 64);
}

CASE(sharing, a_span_is_borrowed_in_place_of_growing_and_changes_shards)
{
    start();
    halve(chains[0] = chain_new(8 * MIB, 64));
    size_t committed = stats_now().committed_bytes;
    on_threads(1, make_second_chain);
    CHECK_EQ(stats_now().committed_bytes, committed);
    for (const struct link *link = chains[1]; link; link = link->next)
        CHECK_EQ(shard_of(link), 1);
    check_heap();
    chain_free(chains[0]);
    chain_free(chains[1]);
    check_nothing_stranded();
}

static void swing_beside_a_shard_that_is_locked(size_t)
{
    stand_in_cpu = 2;
    for (int round = 0; round < 5; round++)
        chain_free(chain_new(MIB, 64));
}

/* Another shard is held all the while, so any visit to it would hang. */
static void while_the_first_shard_is_locked(void (*body)(size_t number))
{
    hold_shard(0);
    on_threads(1, body);
    let_go_of_shard(0);
}

CASE(sharing, a_thread_with_pages_of_its_own_visits_no_other_shard)
{
    start();
    chains[0] = chain_new(8 * MIB, 64);
    on_threads(1, swing_beside_a_shard_that_is_locked);
    skip_if(!is_in_window(chains[0]), "where chunks cannot be placed, shards share their pages");
    halve(chains[0]);
    while_the_first_shard_is_locked(swing_beside_a_shard_that_is_locked);
    CHECK_EQ(stats_now().lock_waits, 0);
}

static void leave_spans_half_used(size_t number)
{
    stand_in_cpu = 2 + (int)number;
    halve(chain_new(128 * KIB, 64));
}

/* Returns how many of its calls wrote a total that all threads share. */
static size_t swing_and_count_writes()
{
    static void *blocks[8 * MIB / 64];
    size_t writes = 0;
    for (size_t i = 0; i < 2 * COUNT(blocks); i++) {
        size_t before = shared_totals();
        if (i < COUNT(blocks))
            blocks[i] = mtpool_alloc(64);
        else
            mtpool_free(blocks[i - COUNT(blocks)]);
        writes += shared_totals() != before;
    }
    return writes;
}

CASE(sharing, among_128_cpus_a_miss_takes_no_other_shard_and_seldom_writes_a_total)
{
    skip_if(SANITIZED, "a tool lets no thread hold so many locks");
    end_if_stuck();
    stand_in.seconds = 1000;
    stand_in_cpu = 1;
    set_option(MTPOOL_OPT_SHARDS, 128);
    set_option(MTPOOL_OPT_BACKGROUND, 1);
    skip_if(!is_in_window(mtpool_alloc(64)),
            "where chunks cannot be placed, shards share their pages");
    on_threads(127, leave_spans_half_used);
    swing_and_count_writes();
    await_background();
    mtpool_stats before = stats_now();
    hold_other_shards(true);
    size_t writes = swing_and_count_writes();
    hold_other_shards(false);
    mtpool_stats after = stats_now();
    CHECK_LE(10 * writes, after.refills + after.flushes - before.refills - before.flushes);
}

static void refill_on_the_first_cpu(size_t)
{
    stand_in_cpu = 1;
    CHECK_EQ(shard_of(mtpool_alloc(64)), 1);
    stand_in_cpu = 2;
}

CASE(sharing, a_refill_whose_shard_is_busy_takes_another)
{
    start();
    on_threads(1, swing_beside_a_shard_that_is_locked);
    while_the_first_shard_is_locked(refill_on_the_first_cpu);
    CHECK(stats_now().lock_waits == 1 && stats_now().sleeps == 0);
}

static void flush_to_the_first_shard(size_t)
{
    chain_free(chains[0]);
}

CASE(sharing, a_thread_that_sleeps_for_a_lock_is_counted)
{
    start();
    chains[0] = chain_new(MIB, 64);
    hold_shard(0);
    struct crowd other = crowd_start(1, flush_to_the_first_shard);
    while (sleeps_so_far() == 0)
        let_others_run();
    let_go_of_shard(0);
    crowd_join(other);
    CHECK_EQ(stats_now().sleeps, 1);
}
