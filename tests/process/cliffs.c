/* Costs that must not grow with the number of pools or threads, as counts of the slow steps. */
#include "stand_in.h"

enum { POOLS = 1000 };

static mtpool_objpool *pools[POOLS];

static void use_each_pool_in_turn()
{
    for (size_t i = 0; i < POOLS; i++) {
        void *object = mtpool_objpool_alloc(pools[i]);
        CHECK(object);
        mtpool_objpool_free(pools[i], object);
    }
}

CASE(cliff, a_thousand_pools_in_turn_need_few_refills)
{
    stand_in.seconds = 1000;
    for (size_t i = 0; i < POOLS; i++)
        CHECK((pools[i] = mtpool_objpool_create(&(mtpool_objpool_config){.size = 64})));
    use_each_pool_in_turn();
    size_t before = stats_now().refills;
    for (int round = 0; round < 50; round++)
        use_each_pool_in_turn();
    CHECK_LE(stats_now().refills - before, 2 * POOLS);
    for (size_t i = 0; i < POOLS; i++)
        mtpool_objpool_destroy(pools[i]);
    check_nothing_stranded();
}

static struct link *entries;

static bool evict_one(size_t)
{
    struct link *entry = entries;
    CHECK(entry);
    entries = entry->next;
    mtpool_free(entry);
    return true;
}

static void use_one_block()
{
    chain_free(chain_new(8, 8));
}

CASE(cliff, evicting_at_the_limit_seldom_disturbs_parked_threads)
{
    stand_in.seconds = 1000;
    set_option(MTPOOL_OPT_LIMIT, MIB);
    struct crowd parked = crowd_park(scaled(200), use_one_block, nullptr);
    size_t bytes;
    entries = chain_until_refused(64, &bytes);
    mtpool_set_oom_handler(evict_one);
    refuse_nothing();
    struct link *newer = chain_new(2000 * 64, 64);
    CHECK_EQ(stats_now().oom_calls, 2000);
    CHECK_LE(calls_made(MEMBARRIER), 20);
    chain_free(newer);
    chain_free(entries);
    crowd_wake_and_join(parked);
}

CASE(cliff, a_pool_that_parked_threads_never_used_does_not_disturb_them)
{
    stand_in.seconds = 1000;
    struct crowd parked = crowd_park(scaled(200), use_one_block, nullptr);
    refuse_nothing();
    for (int i = 0; i < 500; i++) {
        mtpool_objpool *pool = mtpool_objpool_create(&(mtpool_objpool_config){.size = 64});
        CHECK(pool && mtpool_objpool_alloc(pool));
        CHECK_EQ(mtpool_objpool_count(pool), 1);
        mtpool_objpool_destroy(pool);
    }
    CHECK_LE(calls_made(MEMBARRIER), 20);
    crowd_wake_and_join(parked);
}
