/* The budget, with grants that belong to no cache. Nothing here allocates. */
#include "parts.h"

#include "../../lib/base/gate.h"
#include "../../lib/base/settings.h"
#include "../../lib/cache/budget.h"

#include <pthread.h>

enum { CACHES = 12, THREADS = 4 };

static struct grant grants[CACHES];

static void start(size_t bytes, size_t threads)
{
    mtp_settings_set(MTPOOL_OPT_CACHE_BYTES, bytes);
    mtp_budget_set_threads(threads);
    mtp_gate_enter();
}

static size_t total_granted()
{
    size_t total = 0;
    for (size_t i = 0; i < CACHES; i++)
        total += grants[i].granted;
    return total;
}

/* One turn of the ring meets each holder once. */
static void check_holders()
{
    bool was_met[CACHES] = {};
    for (size_t left = mtp_budget_holder_count(); left > 0; left--) {
        const struct grant *holder = mtp_budget_next_holder();
        CHECK(holder && !was_met[holder - grants]);
        was_met[holder - grants] = true;
    }
    for (size_t i = 0; i < CACHES; i++)
        CHECK(was_met[i] == (grants[i].granted > 0));
}

/* With all returned, exactly the whole budget can be had. */
static void check_nothing_is_lost()
{
    for (size_t i = 0; i < CACHES; i++)
        mtp_budget_return(&grants[i]);
    CHECK(mtp_budget_holder_count() == 0 && !mtp_budget_next_holder());
    CHECK_EQ(mtp_budget_shortfall(), 0);
    CHECK(mtp_budget_cover(grants, mtp_budget_bytes() + 1) == EXHAUSTED);
    CHECK(mtp_budget_cover(grants, mtp_budget_bytes()) == RUNNING_LOW);
}

/* A return counts as PLENTY. */
static enum supply cover_or_return(struct grant *grant, uint64_t *seed)
{
    if (one_in(seed, 6)) {
        mtp_budget_return(grant);
        CHECK(grant->granted == 0 && grant->used == 0);
        return PLENTY;
    }
    size_t before = grant->granted, used = random_below(seed, mtp_budget_share(grants) + 1);
    enum supply supply = mtp_budget_cover(grant, used);
    if (supply == EXHAUSTED || used <= before) {
        CHECK_EQ(grant->granted, before);
        CHECK(used > before || supply == PLENTY);
    } else {
        CHECK(used <= grant->granted && grant->granted <= mtp_budget_share(grants));
    }
    if (supply != EXHAUSTED)
        grant->used = used;
    return supply;
}

CASE(budget, is_never_overdrawn_and_knows_its_holders)
{
    uint64_t seed = 1;
    size_t answers[EXHAUSTED + 1] = {};
    start(MIB, 2);
    for (size_t round = 0; round < scaled(20000); round++) {
        enum supply supply = cover_or_return(&grants[random_below(&seed, CACHES)], &seed);
        answers[supply]++;
        CHECK_LE(total_granted(), MIB);
        CHECK_LE(mtp_budget_shortfall(), total_granted());
        CHECK(supply != RUNNING_LOW || mtp_budget_shortfall() > 0);
        CHECK(supply != EXHAUSTED || total_granted() + mtp_budget_share(grants) > MIB);
        check_holders();
    }
    CHECK(answers[PLENTY] && answers[RUNNING_LOW] && answers[EXHAUSTED]);
    check_nothing_is_lost();
}

static void *use_grants(void *number)
{
    uint64_t seed = (uintptr_t)number;
    struct grant *mine = grants + (uintptr_t)number * (CACHES / THREADS);
    mtp_gate_enter();
    for (size_t round = 0; round < scaled(20000); round++)
        cover_or_return(mine + random_below(&seed, CACHES / THREADS), &seed);
    mtp_gate_leave();
    return nullptr;
}

CASE(budget, loses_nothing_among_threads)
{
    pthread_t threads[THREADS];
    start(MIB, 2);
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], nullptr, use_grants, (void *)i) == 0);
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], nullptr) == 0);
    CHECK_LE(total_granted(), MIB);
    check_holders();
    check_nothing_is_lost();
}

CASE(budget, threads_that_run_get_their_shares_without_a_reclaim)
{
    for (size_t threads = 1; threads <= 2; threads++) {
        start(MIB, threads);
        for (size_t i = 0; i < threads; i++)
            CHECK(mtp_budget_cover(&grants[i], mtp_budget_share(grants)) == PLENTY);
        CHECK_LE(MIB / 2, total_granted());
        CHECK_EQ(mtp_budget_shortfall(), 0);
        for (size_t i = 0; i < threads; i++)
            mtp_budget_return(&grants[i]);
    }
}

CASE(budget, warns_before_it_refuses_and_a_reclaim_of_the_shortfall_ends_that)
{
    start(CACHES * 64 * KIB, 2);
    enum supply last = PLENTY;
    for (size_t used = KIB; last != EXHAUSTED; used += KIB) {
        for (size_t i = 0; i < CACHES && last != EXHAUSTED; i++) {
            size_t before = grants[i].granted;
            enum supply supply = mtp_budget_cover(&grants[i], used);
            CHECK(supply != EXHAUSTED || last == RUNNING_LOW);
            last = used > before ? supply : last;
        }
    }
    for (size_t wanted = mtp_budget_shortfall(); wanted > 0;) {
        struct grant *holder = mtp_budget_next_holder();
        wanted = excess(wanted, holder->granted);
        mtp_budget_return(holder);
    }
    CHECK(mtp_budget_shortfall() == 0 && mtp_budget_holder_count() > 0);
    CHECK(mtp_budget_cover(&(struct grant){}, KIB) == PLENTY);
}

CASE(budget, of_nothing_grants_nothing)
{
    start(0, 1);
    CHECK_EQ(mtp_budget_share(grants), 0);
    CHECK(mtp_budget_cover(grants, 1) == EXHAUSTED);
    CHECK_EQ(mtp_budget_holder_count(), 0);
}

CASE(budget, by_default_never_refuses_a_cache_its_own_cap)
{
    mtp_gate_enter();
    mtp_budget_set_threads(CACHES);
    for (size_t i = 0; i < CACHES; i++) {
        grant_earn(&grants[i], 100000, MIB);
        CHECK_EQ(mtp_budget_share(&grants[i]), 4 * MIB);
        CHECK(mtp_budget_cover(&grants[i], 4 * MIB) == PLENTY);
    }
    CHECK_EQ(total_granted(), mtp_budget_bytes());
}

CASE(budget, a_cache_among_many_starts_small_and_earns_more)
{
    mtp_budget_set_threads(1000);
    CHECK_EQ(mtp_budget_share(grants), 16 * KIB);
    grant_earn(grants, 512, KIB);
    CHECK_EQ(mtp_budget_share(grants), 16 * KIB);
    grant_earn(grants, 1024, MIB);
    CHECK_EQ(mtp_budget_share(grants), MIB);
    start(MIB, 1000);
    CHECK_EQ(mtp_budget_bytes(), MIB);
}
