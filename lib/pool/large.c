#include "large.h"

#include "../base/gate.h"
#include "../pages/heap.h"
#include "surplus.h"

static _Alignas(CACHE_LINE) size_t large_live_bytes; /* atomic */

/* `bytes` may be a negative number. */
static void count_large(size_t bytes)
{
    ATOMIC_ADD(large_live_bytes, bytes);
    ATOMIC_ADD(mtp_totals.in_use, bytes);
    if (gate_is_entered())
        mtp_surplus_after_growth();
}

void *mtp_large_take(struct ledger *ledger, const struct request *request)
{
    size_t bytes = large_bytes(request->size);
    if (!limit_charge(ledger, bytes, 1, request->charge))
        return NULL;
    struct run_request pages = {bytes, request->alignment, .zeroed = request->zeroed};
    struct run *run = mtp_pages_reuse(&pages);
    if (!run && !(run = mtp_pages_take_new(&pages))) {
        limit_refund(ledger, bytes);
        return NULL;
    }
    count_large(bytes);
    return run->start;
}

void mtp_large_give(struct ledger *ledger, struct run *run)
{
    size_t bytes = run->bytes;
    mtp_pages_give(run);
    limit_refund(ledger, bytes);
    count_large(-bytes);
}

void *mtp_large_resize(struct ledger *ledger, struct run *run, size_t size)
{
    size_t before = run->bytes, bytes = large_bytes(size), growth = excess(bytes, before);
    if (!limit_charge(ledger, growth, 1, WITHIN_LIMIT))
        return NULL;
    run = mtp_pages_resize(run, bytes);
    limit_refund(ledger, run ? excess(before, bytes) : growth);
    if (!run)
        return NULL;
    count_large(bytes - before);
    return run->start;
}

size_t mtp_large_live_bytes(void)
{
    return PEEK(large_live_bytes);
}
