#include "limit.h"

/* Near the limit, a batch takes only this share of the room, and leaves some for other lists. */
#define BATCH_SHARE 8

_Alignas(CACHE_LINE) struct ledger mtp_common_ledger;

static _Alignas(CACHE_LINE) struct {
    size_t bytes;
    size_t base; /* the sum of the ledgers */
} meter;

static THREAD_LOCAL size_t refused_bytes;

static size_t room_at(size_t limit, size_t metered)
{
    /* While a limit is being set, a refund can arrive before the base that it belongs to. */
    return excess(limit, non_negative(metered + PEEK(meter.base)));
}

size_t mtp_limit_meter(size_t limit, size_t size, size_t count)
{
    size_t metered = PEEK(meter.bytes), allowed;
    if (size == 0)
        return count;
    do {
        size_t fit = room_at(limit, metered) / size;
        if (fit == 0) {
            refused_bytes = size;
            return 0;
        }
        allowed = min_size(count, max_size(fit / BATCH_SHARE, 1));
        refused_bytes = 0;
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

void mtp_limit_note_refusal(size_t bytes)
{
    refused_bytes = bytes;
}

size_t mtp_limit_take_refusal(void)
{
    size_t bytes = refused_bytes;
    refused_bytes = 0;
    return bytes;
}

size_t mtp_limit_room(void)
{
    size_t limit = setting(MTPOOL_OPT_LIMIT);
    return limit ? room_at(limit, PEEK(meter.bytes)) : SIZE_MAX;
}
