#include "budget.h"

#include "settings.h"

static _Alignas(CACHE_LINE) struct {
    size_t bytes;
} granted;

bool mtp_budget_cover(struct allowance *allowance, size_t used, enum urgency urgency)
{
    size_t more = excess(used, allowance->granted);
    if (more == 0)
        return true;
    size_t budget = setting(MTPOOL_OPT_CACHE_BYTES);
    if (urgency == TO_GROW)
        budget -= budget / 4;
    size_t total = PEEK(granted.bytes);
    do {
        if (more > excess(budget, total)) {
            allowance->refused = true;
            return false;
        }
    } while (!__atomic_compare_exchange_n(&granted.bytes, &total, total + more, true,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    POKE(allowance->granted, used);
    return true;
}

void mtp_budget_return(struct allowance *allowance)
{
    if (allowance->granted > 0)
        __atomic_fetch_sub(&granted.bytes, allowance->granted, __ATOMIC_RELAXED);
    POKE(allowance->granted, 0);
    allowance->used = 0;
}
