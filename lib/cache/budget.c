#include "budget.h"

#include "../base/cpu.h"
#include "../base/lock.h"

/* The default budget grows with the threads, and with those of them that can run at once. */
#define DEFAULT_BYTES_PER_THREAD (16 * KIB)
#define DEFAULT_BYTES_PER_RUNNER (512 * KIB)
/* And it is this many times as large if the pool serves buffers. */
#define BUFFER_FACTOR 4
#define LARGEST_WITHOUT_BUFFERS (8 * KIB)
/* More caches than this with some of the budget are a crowd. */
#define HOLDERS_PER_RUNNER 4

static _Alignas(CACHE_LINE) struct {
    size_t granted, threads; /* atomic */
    size_t holder_count;     /* others peek at it */
    struct ring holders;
    struct lock lock;
} budget;

/* The threads that count as running: two for each CPU, so that a thread keeps its cache while
 * another has its turn. */
static size_t runner_count(void)
{
    size_t threads = PEEK(budget.threads);
    return threads <= 2 ? max_size(threads, 1) : min_size(threads, 2 * mtp_cpu_count());
}

static size_t default_bytes(size_t factor)
{
    size_t bytes =
        max_size(setting(MTPOOL_OPT_CACHE_BYTES), runner_count() * DEFAULT_BYTES_PER_RUNNER);
    return max_size(bytes * factor, PEEK(budget.threads) * DEFAULT_BYTES_PER_THREAD);
}

size_t mtp_budget_bytes(void)
{
    if (mtp_settings_is_chosen(MTPOOL_OPT_CACHE_BYTES))
        return setting(MTPOOL_OPT_CACHE_BYTES);
    return default_bytes(setting(MTPOOL_OPT_MAX_BYTES) > LARGEST_WITHOUT_BUFFERS ? BUFFER_FACTOR
                                                                                 : 1);
}

/* What a reclaim goes by. The room for buffers is meant for the threads that run, and not to let a
 * crowd of idle ones keep more. */
static size_t bytes_to_hold(void)
{
    bool is_crowded = PEEK(budget.holder_count) > HOLDERS_PER_RUNNER * runner_count();
    return is_crowded && !mtp_settings_is_chosen(MTPOOL_OPT_CACHE_BYTES) ? default_bytes(1)
                                                                         : mtp_budget_bytes();
}

void mtp_budget_set_threads(size_t count)
{
    POKE(budget.threads, count);
}

/* The runners' shares add up to three quarters, and a reclaim starts at seven eighths. So those
 * that run never take from each other, and they can go on growing while one of them reclaims. */
static size_t runners_part(size_t bytes)
{
    return bytes - bytes / 4;
}

size_t mtp_budget_share(void)
{
    return runners_part(mtp_budget_bytes()) / runner_count();
}

size_t mtp_budget_shortfall(void)
{
    return excess(PEEK(budget.granted), runners_part(bytes_to_hold()));
}

static void set_holding(struct allowance *allowance, bool holds)
{
    mtp_lock(&budget.lock, RANK_BUDGET);
    if (holds)
        ring_append(&budget.holders, &allowance->link);
    else
        ring_remove(&budget.holders, &allowance->link);
    POKE(budget.holder_count, holds ? budget.holder_count + 1 : budget.holder_count - 1);
    mtp_unlock(&budget.lock, RANK_BUDGET);
}

enum supply mtp_budget_cover(struct allowance *allowance, size_t used)
{
    if (used <= allowance->granted)
        return PLENTY;
    /* A little more than is needed, so that the shared total is seldom written. */
    size_t grant = max_size(min_size(used + used / 4, mtp_budget_share()), used);
    size_t bytes = mtp_budget_bytes(), more = grant - allowance->granted;
    size_t total = PEEK(budget.granted);
    do {
        if (more > excess(bytes, total))
            return EXHAUSTED;
    } while (!__atomic_compare_exchange_n(&budget.granted, &total, total + more, true,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    if (allowance->granted == 0)
        set_holding(allowance, true);
    allowance->granted = grant;
    return total + more > bytes_to_hold() / 8 * 7 ? RUNNING_LOW : PLENTY;
}

void mtp_budget_return(struct allowance *allowance)
{
    if (allowance->granted > 0) {
        ATOMIC_ADD(budget.granted, -allowance->granted);
        set_holding(allowance, false);
    }
    allowance->granted = allowance->used = 0;
}

struct allowance *mtp_budget_next_holder(void)
{
    mtp_lock(&budget.lock, RANK_BUDGET);
    struct link *link = ring_rotate(&budget.holders);
    mtp_unlock(&budget.lock, RANK_BUDGET);
    return link ? CONTAINER_OF(struct allowance, link, link) : NULL;
}

size_t mtp_budget_holder_count(void)
{
    return PEEK(budget.holder_count);
}
