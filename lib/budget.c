#include "budget.h"

#include "settings.h"

/* Past a thousand threads, the default budget grows by this much for each. */
#define DEFAULT_BYTES_PER_THREAD (16 * KIB)
/* A cache grows only while this many others could still grow as large. Otherwise a few would take
 * it all, and the next thread to run would go short until they had been found idle. */
#define RIVALS 3

/* Atomic. */
static _Alignas(CACHE_LINE) struct {
    size_t granted, threads;
} all;

size_t mtp_budget_bytes(void)
{
    size_t bytes = setting(MTPOOL_OPT_CACHE_BYTES);
    return mtp_settings_is_chosen(MTPOOL_OPT_CACHE_BYTES)
               ? bytes
               : max_size(bytes, PEEK(all.threads) * DEFAULT_BYTES_PER_THREAD);
}

void mtp_budget_set_threads(size_t count)
{
    POKE(all.threads, count);
}

/* The part of the budget that a wish must leave to other threads. */
static size_t to_leave(size_t budget, size_t used, enum wish wish)
{
    if (wish == TO_OPEN)
        return 0;
    size_t threads = PEEK(all.threads);
    size_t modest = min_size(max_size(threads * MODEST_CACHE_BYTES, budget / 8), budget / 4 * 3);
    return modest + (wish == TO_GROW ? used * min_size(excess(threads, 1), RIVALS) : 0);
}

bool mtp_budget_cover(struct allowance *allowance, size_t used, enum wish wish)
{
    size_t more = excess(used, allowance->granted);
    if (more == 0)
        return true;
    size_t budget = mtp_budget_bytes();
    budget = excess(budget, to_leave(budget, used, wish));
    size_t total = PEEK(all.granted);
    do {
        if (more > excess(budget, total)) {
            if (used <= budget) /* or no reclaim could help */
                allowance->refusals += wish == TO_OPEN ? INSISTENT_REFUSALS : 1;
            return false;
        }
    } while (!__atomic_compare_exchange_n(&all.granted, &total, total + more, true,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    POKE(allowance->granted, used);
    return true;
}

void mtp_budget_return(struct allowance *allowance)
{
    if (allowance->granted > 0)
        __atomic_fetch_sub(&all.granted, allowance->granted, __ATOMIC_RELAXED);
    POKE(allowance->granted, 0);
    allowance->used = 0;
}
