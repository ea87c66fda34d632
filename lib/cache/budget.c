#include "budget.h"

#include "../base/cpu.h"
#include "../base/lock.h"

/* Before it has earned more, a cache may use one of these, divided by the number of threads. The
 * last is for a crowd: more than two threads for each CPU. */
constexpr size_t HEAD_START_BYTES = 12 * MIB;
constexpr size_t HEAD_START_WITH_BUFFERS = 48 * MIB;
constexpr size_t HEAD_START_IN_A_CROWD = 6 * MIB;
constexpr size_t LARGEST_WITHOUT_BUFFERS = 8 * KIB;
constexpr size_t LEAST_SHARE_BYTES = 16 * KIB;

static alignas(CACHE_LINE) struct {
    size_t granted, threads; /* atomic */
    size_t holder_count;     /* others peek at it */
    struct ring holders;
    struct lock lock;
} budget;

static bool is_budget_chosen()
{
    return mtp_settings_is_chosen(MTPOOL_OPT_CACHE_BYTES);
}

static size_t thread_count()
{
    return max_size(PEEK(budget.threads), 1);
}

void mtp_budget_set_threads(size_t count)
{
    POKE(budget.threads, count);
}

/* The threads that count as running: two for each CPU, so that a thread keeps its cache while
 * another has its turn. */
static size_t runner_count()
{
    size_t threads = thread_count();
    return threads <= 2 ? threads : min_size(threads, 2 * mtp_cpu_count());
}

/* ---- By default ---- */

static size_t head_start()
{
    return setting(MTPOOL_OPT_MAX_BYTES) > LARGEST_WITHOUT_BUFFERS ? HEAD_START_WITH_BUFFERS
                                                                   : HEAD_START_BYTES;
}

static size_t own_cap(const struct grant *grant)
{
    size_t threads = thread_count();
    size_t start = (threads == runner_count() ? head_start() : HEAD_START_IN_A_CROWD) / threads;
    size_t earned = excess(grant->moved, BYTES_MOVED_FIRST) / BYTES_MOVED_TO_EARN_ONE;
    return max_size(max_size(start, LEAST_SHARE_BYTES), earned);
}

size_t mtp_budget_bytes()
{
    size_t bytes = setting(MTPOOL_OPT_CACHE_BYTES);
    if (is_budget_chosen())
        return bytes;
    size_t all_earned = min_size(thread_count(), SIZE_MAX / MOST_EARNED_BYTES) * MOST_EARNED_BYTES;
    return max_size(max_size(bytes, head_start()), all_earned);
}

/* ---- With a chosen budget ---- */

/* The runners' shares add up to three quarters, and a reclaim starts at seven eighths. So those
 * that run never take from each other, and they can go on growing while one of them reclaims. */
static size_t runners_part()
{
    return mtp_budget_bytes() - mtp_budget_bytes() / 4;
}

size_t mtp_budget_shortfall()
{
    return excess(PEEK(budget.granted), runners_part());
}

/* ---- Either way ---- */

size_t mtp_budget_share(const struct grant *grant)
{
    return is_budget_chosen() ? runners_part() / runner_count() : own_cap(grant);
}

static void set_holding(struct grant *grant, bool holds)
{
    mtp_lock(&budget.lock, RANK_BUDGET);
    if (holds)
        ring_append(&budget.holders, &grant->link);
    else
        ring_remove(&budget.holders, &grant->link);
    POKE(budget.holder_count, holds ? budget.holder_count + 1 : budget.holder_count - 1);
    mtp_unlock(&budget.lock, RANK_BUDGET);
}

enum supply mtp_budget_cover(struct grant *grant, size_t used)
{
    if (used <= grant->granted)
        return PLENTY;
    /* A little more than is needed, so that the shared total is seldom written. */
    size_t wanted = max_size(min_size(used + used / 4, mtp_budget_share(grant)), used);
    size_t bytes = is_budget_chosen() ? mtp_budget_bytes() : SIZE_MAX;
    size_t more = wanted - grant->granted;
    size_t total = PEEK(budget.granted);
    do {
        if (more > excess(bytes, total))
            return EXHAUSTED;
    } while (!__atomic_compare_exchange_n(&budget.granted, &total, total + more, true,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    if (grant->granted == 0)
        set_holding(grant, true);
    grant->granted = wanted;
    return total + more > bytes / 8 * 7 ? RUNNING_LOW : PLENTY;
}

void mtp_budget_return(struct grant *grant)
{
    if (grant->granted > 0) {
        ATOMIC_ADD(budget.granted, -grant->granted);
        set_holding(grant, false);
    }
    grant->granted = grant->used = 0;
}

void mtp_budget_reset()
{
    mtp_lock_recover(&budget.lock);
    budget.granted = budget.holder_count = 0;
    budget.holders = (struct ring){};
}

struct grant *mtp_budget_next_holder()
{
    mtp_lock(&budget.lock, RANK_BUDGET);
    struct link *link = ring_rotate(&budget.holders);
    mtp_unlock(&budget.lock, RANK_BUDGET);
    return link ? CONTAINER_OF(struct grant, link, link) : nullptr;
}

size_t mtp_budget_holder_count()
{
    return PEEK(budget.holder_count);
}
