/* The budget, with allowances that belong to no cache. Nothing here allocates. */
#include "parts.h"

#include "../../lib/base/gate.h"
#include "../../lib/base/settings.h"
#include "../../lib/cache/budget.h"

#include <pthread.h>

enum { CACHES = 12, THREADS = 4 };

static struct allowance allowances[CACHES];

static void start(size_t bytes, size_t threads)
{
    mtp_settings_set(MTPOOL_OPT_CACHE_BYTES, bytes);
    mtp_budget_set_threads(threads);
    mtp_gate_enter();
}

static size_t total_granted(void)
{
    size_t total = 0;
    for (size_t i = 0; i < CACHES; i++)
        total += allowances[i].granted;
    return total;
}

/* One turn of the ring meets each holder once. */
static void check_holders(void)
{
    bool was_met[CACHES] = {0};
    for (size_t left = mtp_budget_holder_count(); left > 0; left--) {
        const struct allowance *holder = mtp_budget_next_holder();
        CHECK(holder && !was_met[holder - allowances]);
        was_met[holder - allowances] = true;
    }
    for (size_t i = 0; i < CACHES; i++)
        CHECK(was_met[i] == (allowances[i].granted > 0));
}

/* With all returned, exactly the whole budget can be had. */
static void check_nothing_is_lost(void)
{
    for (size_t i = 0; i < CACHES; i++)
        mtp_budget_return(&allowances[i]);
    CHECK(mtp_budget_holder_count() == 0 && !mtp_budget_next_holder());
    CHECK_EQ(mtp_budget_shortfall(), 0);
    CHECK(mtp_budget_cover(allowances, mtp_budget_bytes() + 1) == EXHAUSTED);
    CHECK(mtp_budget_cover(allowances, mtp_budget_bytes()) == RUNNING_LOW);
}

/* A return counts as PLENTY. */
static enum supply cover_or_return(struct allowance *allowance, uint64_t *seed)
{
    if (one_in(seed, 6)) {
        mtp_budget_return(allowance);
        CHECK(allowance->granted == 0 && allowance->used == 0);
        return PLENTY;
    }
    size_t before = allowance->granted, used = random_below(seed, mtp_budget_share() + 1);
    enum supply supply = mtp_budget_cover(allowance, used);
    if (supply == EXHAUSTED || used <= before) {
        CHECK_EQ(allowance->granted, before);
        CHECK(used > before || supply == PLENTY);
    } else {
        CHECK(used <= allowance->granted && allowance->granted <= mtp_budget_share());
    }
    if (supply != EXHAUSTED)
        allowance->used = used;
    return supply;
}

CASE(budget, is_never_overdrawn_and_knows_its_holders)
{
    uint64_t seed = 1;
    size_t answers[EXHAUSTED + 1] = {0};
    start(MIB, 2);
    for (size_t round = 0; round < scaled(20000); round++) {
        enum supply supply = cover_or_return(&allowances[random_below(&seed, CACHES)], &seed);
        answers[supply]++;
        CHECK_LE(total_granted(), MIB);
        CHECK_LE(mtp_budget_shortfall(), total_granted());
        CHECK(supply != RUNNING_LOW || mtp_budget_shortfall() > 0);
        CHECK(supply != EXHAUSTED || total_granted() + mtp_budget_share() > MIB);
        check_holders();
    }
    CHECK(answers[PLENTY] && answers[RUNNING_LOW] && answers[EXHAUSTED]);
    check_nothing_is_lost();
}

static void *use_allowances(void *number)
{
    uint64_t seed = (uintptr_t)number;
    struct allowance *mine = allowances + (uintptr_t)number * (CACHES / THREADS);
    mtp_gate_enter();
    for (size_t round = 0; round < scaled(20000); round++)
        cover_or_return(mine + random_below(&seed, CACHES / THREADS), &seed);
    mtp_gate_leave();
    return NULL;
}

CASE(budget, loses_nothing_among_threads)
{
    pthread_t threads[THREADS];
    start(MIB, 2);
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, use_allowances, (void *)i) == 0);
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    CHECK_LE(total_granted(), MIB);
    check_holders();
    check_nothing_is_lost();
}

CASE(budget, threads_that_run_get_their_shares_without_a_reclaim)
{
    for (size_t threads = 1; threads <= 2; threads++) {
        start(MIB, threads);
        for (size_t i = 0; i < threads; i++)
            CHECK(mtp_budget_cover(&allowances[i], mtp_budget_share()) == PLENTY);
        CHECK_LE(MIB / 2, total_granted());
        CHECK_EQ(mtp_budget_shortfall(), 0);
        for (size_t i = 0; i < threads; i++)
            mtp_budget_return(&allowances[i]);
    }
}

CASE(budget, warns_before_it_refuses_and_a_reclaim_of_the_shortfall_ends_that)
{
    start(CACHES * 64 * KIB, 2);
    enum supply last = PLENTY;
    for (size_t used = KIB; last != EXHAUSTED; used += KIB) {
        for (size_t i = 0; i < CACHES && last != EXHAUSTED; i++) {
            size_t before = allowances[i].granted;
            enum supply supply = mtp_budget_cover(&allowances[i], used);
            CHECK(supply != EXHAUSTED || last == RUNNING_LOW);
            last = used > before ? supply : last;
        }
    }
    for (size_t wanted = mtp_budget_shortfall(); wanted > 0;) {
        struct allowance *holder = mtp_budget_next_holder();
        wanted = excess(wanted, holder->granted);
        mtp_budget_return(holder);
    }
    CHECK(mtp_budget_shortfall() == 0 && mtp_budget_holder_count() > 0);
    CHECK(mtp_budget_cover(&(struct allowance){0}, KIB) == PLENTY);
}

CASE(budget, of_nothing_grants_nothing)
{
    start(0, 1);
    CHECK_EQ(mtp_budget_share(), 0);
    CHECK(mtp_budget_cover(allowances, 1) == EXHAUSTED);
    CHECK_EQ(mtp_budget_holder_count(), 0);
}

CASE(budget, grows_with_the_threads_unless_it_was_chosen)
{
    size_t alone = mtp_budget_bytes(), last = alone;
    for (size_t threads = 1; threads <= 8192; threads *= 2) {
        mtp_budget_set_threads(threads);
        CHECK_LE(last, mtp_budget_bytes());
        last = mtp_budget_bytes();
        CHECK(mtp_budget_share() > 0 && mtp_budget_share() <= last);
    }
    CHECK_LE(alone + 1, last);
    start(MIB, 8192);
    CHECK_EQ(mtp_budget_bytes(), MIB);
}

CASE(budget, has_room_for_buffers_that_a_crowd_may_not_keep)
{
    mtp_budget_set_threads(1);
    size_t plain = mtp_budget_bytes();
    mtp_settings_set(MTPOOL_OPT_MAX_BYTES, ALL_SIZES);
    CHECK_LE(plain + 1, mtp_budget_share());
    mtp_gate_enter();
    CHECK(mtp_budget_cover(allowances, plain) == PLENTY);
    CHECK_EQ(mtp_budget_shortfall(), 0);
    for (size_t i = 1; i < CACHES; i++)
        CHECK(mtp_budget_cover(&allowances[i], 8) != EXHAUSTED);
    CHECK_LE(total_granted() - plain, mtp_budget_shortfall());
}
