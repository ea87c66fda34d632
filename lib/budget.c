#include "budget.h"

#include "settings.h"

/* Past a thousand threads, the default budget grows by this much for each. */
#define DEFAULT_BYTES_PER_THREAD (16 * KIB)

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

bool mtp_budget_cover(struct allowance *allowance, size_t used, enum wish wish)
{
    size_t more = excess(used, allowance->granted);
    if (more == 0)
        return true;
    size_t budget = mtp_budget_bytes();
    if (wish == TO_GROW)
        budget -=
            min_size(max_size(PEEK(all.threads) * MODEST_CACHE_BYTES, budget / 8), budget / 4 * 3);
    size_t total = PEEK(all.granted);
    do {
        if (more > excess(budget, total)) {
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
