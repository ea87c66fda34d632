#include "large.h"

#include "../pages/heap.h"
#include "surplus.h"

static _Alignas(CACHE_LINE) size_t large_live_bytes; /* atomic */

/* `bytes` may be a negative number. */
static void count_large(size_t bytes)
{
    ATOMIC_ADD(large_live_bytes, bytes);
    ATOMIC_ADD(mtp_totals.in_use, bytes);
    mtp_surplus_after_growth();
}

static void *hand_out_run(struct run *run, uint16_t colour, size_t usable)
{
    run->colour = colour;
    large_in_run(run)->usable = usable;
    return first_block_of(run);
}

void *mtp_large_take(struct ledger *ledger, const struct request *request)
{
    size_t usable = large_usable_bytes(request->size);
    if (!limit_charge(ledger, usable, 1, request->charge))
        return NULL;
    size_t room = request->alignment <= CACHE_LINE ? LARGE_STEP_BYTES : 0;
    struct run_request pages = {round_up(usable + room, UNIT_BYTES), request->alignment,
                                .zeroed = request->zeroed};
    struct run *run = mtp_pages_reuse(&pages);
    if (!run && !(run = mtp_pages_take_new(&pages))) {
        limit_refund(ledger, usable);
        return NULL;
    }
    count_large(usable);
    return hand_out_run(run, room ? colour_for(run, pages.bytes - usable) : 0, usable);
}

void mtp_large_give(struct ledger *ledger, struct run *run)
{
    size_t usable = large_in_run(run)->usable;
    mtp_pages_give(run);
    limit_refund(ledger, usable);
    count_large(-usable);
}

void *mtp_large_resize(struct ledger *ledger, struct run *run, size_t size)
{
    size_t before = large_in_run(run)->usable, usable = large_usable_bytes(size);
    size_t growth = excess(usable, before);
    uint16_t colour = run->colour;
    if (!limit_charge(ledger, growth, 1, WITHIN_LIMIT))
        return NULL;
    run = mtp_pages_resize(run, round_up(colour + usable, UNIT_BYTES));
    limit_refund(ledger, run ? excess(before, usable) : growth);
    if (!run)
        return NULL;
    count_large(usable - before);
    return hand_out_run(run, colour, usable);
}

size_t mtp_large_live_bytes(void)
{
    return PEEK(large_live_bytes);
}
