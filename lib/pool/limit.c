#include "limit.h"

/* Near the limit, a batch takes only this share of the room, and leaves some for other lists. */
constexpr size_t BATCH_SHARE = 8;

alignas(CACHE_LINE) struct ledger mtp_common_ledger;

static alignas(CACHE_LINE) struct {
    size_t bytes;
    size_t base; /* the sum of the ledgers */
} meter;

static size_t room_at(size_t limit, size_t metered)
{
    /* While a limit is being set, a refund can arrive before the base that it belongs to. */
    return excess(limit, non_negative(metered + PEEK(meter.base)));
}

NOINLINE size_t mtp_limit_meter(struct client *client, size_t limit, size_t size, size_t count)
{
    size_t metered = PEEK(meter.bytes), allowed;
    if (size == 0)
        return count;
    do {
        size_t fit = room_at(limit, metered) / size;
        client_note_refusal(client, fit == 0 ? size : 0);
        if (fit == 0)
            return 0;
        allowed = min_size(count, max_size(fit / BATCH_SHARE, 1));
    } while (!__atomic_compare_exchange_n(&meter.bytes, &metered, metered + allowed * size, true,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    return allowed;
}

void mtp_limit_meter_anyway(size_t bytes)
{
    ATOMIC_ADD(meter.bytes, bytes);
}

void mtp_limit_rebase(size_t unmetered)
{
    POKE(meter.base, unmetered);
}

size_t mtp_limit_room()
{
    size_t limit = setting(MTPOOL_OPT_LIMIT);
    return limit ? room_at(limit, PEEK(meter.bytes)) : SIZE_MAX;
}
