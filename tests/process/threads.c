/* Threads in numbers, in one-sided roles, and on the move. */
#include "work.h"

#include <sched.h>
#include <stdlib.h>

static void allocate_briefly()
{
    chain_free(chain_new(4 * sizeof(struct link[4]), sizeof(struct link[4])));
}

static void live_briefly(size_t)
{
    allocate_briefly();
}

CASE(threads, nothing_grows_with_100000_dead_ones)
{
    enum { AT_ONCE = 20 };
    on_threads(AT_ONCE, live_briefly);
    size_t before = resident_bytes();
    for (size_t i = 0; i < scaled(scaled(100000)); i += AT_ONCE)
        on_threads(AT_ONCE, live_briefly);
    CHECK_LE(stats_now().threads, 1);
    if (!SANITIZED && !is_emulated())
        CHECK_LE(resident_bytes(), before + 2 * MIB);
    check_nothing_stranded();
}

CASE(threads, ten_thousand_at_once_on_small_stacks)
{
    size_t count = scaled(scaled(10000));
    struct crowd crowd = crowd_park(count, allocate_briefly, allocate_briefly);
    CHECK_LE(count, stats_now().threads);
    CHECK_LE(stats_now().cached_bytes, mtpool_get_option(MTPOOL_OPT_CACHE_BYTES));
    crowd_wake_and_join(crowd);
    CHECK_LE(stats_now().threads, 1);
    check_nothing_stranded();
}

static size_t budget_among_1200_threads()
{
    skip_if(SANITIZED || is_emulated(), "too many threads for this tool");
    allocate_briefly();
    struct crowd crowd = crowd_park(1200 - 1, allocate_briefly, nullptr);
    size_t budget = mtpool_get_option(MTPOOL_OPT_CACHE_BYTES);
    crowd_wake_and_join(crowd);
    return budget;
}

CASE(threads, the_default_budget_is_a_cap_for_each)
{
    size_t alone = mtpool_get_option(MTPOOL_OPT_CACHE_BYTES);
    CHECK_EQ(alone, mtpool_get_option(MTPOOL_OPT_MAX_BYTES) > 8 * KIB ? 48 * MIB : 16 * MIB);
    size_t caps = sizeof(size_t) == 8 ? 1200 : 1023; /* or the sum would overflow */
    CHECK_EQ(budget_among_1200_threads(), caps * 4 * MIB);
    CHECK_EQ(mtpool_get_option(MTPOOL_OPT_CACHE_BYTES), alone);
}

CASE(threads, a_chosen_budget_does_not_grow)
{
    set_option(MTPOOL_OPT_CACHE_BYTES, 16 * MIB);
    CHECK_EQ(budget_among_1200_threads(), 16 * MIB);
}

static struct link *parcel;
static pthread_barrier_t handed_over;

static void produce_or_consume(size_t number)
{
    for (size_t i = 0; i < scaled(200); i++) {
        if (number == 0)
            parcel = chain_new(MIB / 2, 16 + i % 8 * 16);
        pthread_barrier_wait(&handed_over);
        if (number == 1) {
            chain_free(parcel);
            CHECK_LE(stats_now().cached_bytes, 256 * KIB);
        }
        pthread_barrier_wait(&handed_over);
    }
}

CASE(threads, one_only_allocates_and_one_only_frees)
{
    set_option(MTPOOL_OPT_CACHE_BYTES, 256 * KIB);
    pthread_barrier_init(&handed_over, nullptr, 2);
    on_threads(2, produce_or_consume);
    CHECK_LE(stats_now().peak_committed_bytes, 8 * MIB);
    check_nothing_stranded();
}

static void swap_chains(size_t number)
{
    static struct link *_Atomic table[32];
    uint64_t random = number;
    for (size_t i = 0; i < scaled(2000); i++) {
        size_t size = 8 + 8 * random_below(&random, 20);
        struct link *mine = chain_new(20 * size, size);
        chain_free(atomic_exchange(&table[random_below(&random, COUNT(table))], mine));
    }
    for (size_t i = 0; i < COUNT(table); i++)
        chain_free(atomic_exchange(&table[i], nullptr));
}

CASE(threads, most_blocks_die_on_another_thread)
{
    on_threads(32, swap_chains);
    check_nothing_stranded();
}

static void hop_between_cpus(size_t number)
{
    cpu_set_t allowed, one;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    struct link *carried = nullptr;
    for (size_t hops = 0, cpu = number; hops < scaled(100); cpu = (cpu + 1) % CPU_SETSIZE) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
        struct link *fresh = chain_new(64 * KIB, 64);
        chain_free(carried);
        carried = fresh;
        churn();
        hops++;
    }
    chain_free(carried);
}

CASE(threads, affinity_changes_between_allocation_and_free)
{
    on_threads(4, hop_between_cpus);
    check_nothing_stranded();
}

static void churn_and_flush(size_t)
{
    churn();
    mtpool_thread_flush();
}

CASE(threads, the_environment_changes_under_them)
{
    churn();
    size_t limit = mtpool_get_option(MTPOOL_OPT_LIMIT);
    struct crowd crowd = crowd_repeat(3, churn_and_flush);
    for (size_t i = 0; i < scaled(2000); i++) {
        CHECK(setenv("MTPOOL_LIMIT", "1", 1) == 0);
        churn();
        CHECK(clearenv() == 0);
    }
    crowd_stop(crowd);
    CHECK_EQ(mtpool_get_option(MTPOOL_OPT_LIMIT), limit);
}
