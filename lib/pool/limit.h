/* MTPOOL_LIMIT: a count of the bytes that are live or cached, on both levels.
 *
 * With no limit, a thread counts in a ledger of its own. With one, it counts in a shared meter
 * instead, and the ledgers stand still. So at all times, in wrapping arithmetic:
 *
 *   live + cached == the meter + the sum of all ledgers' `unmetered`
 *
 * Objects in lanes count as cached here, though not in the statistics. */
#ifndef MTP_LIMIT_H
#define MTP_LIMIT_H

#include "../base/settings.h"

/* Written by its thread alone. A thread without one passes NULL. */
struct ledger {
    size_t unmetered;
    size_t first_level_bytes; /* this and the next are for the statistics, limit or none */
    size_t large_bytes;
};

/* For those who pass NULL, and what exited threads left. Atomic. */
EXTERN struct ledger mtp_common_ledger;

#define LEDGER_ADD(ledger, field, bytes)                                                           \
    (likely(ledger) ? POKE((ledger)->field, (ledger)->field + (bytes))                             \
                    : ATOMIC_ADD(mtp_common_ledger.field, bytes))

/* What limit_charge does when a limit is set. */
size_t mtp_limit_meter(size_t limit, size_t size, size_t count);
void mtp_limit_meter_anyway(size_t bytes);
/* Tells the meter the sum of all ledgers. */
void mtp_limit_rebase(size_t unmetered);
/* The size of the block that the meter has just refused this thread, or 0. It is told only once. */
size_t mtp_limit_take_refusal(void);
/* For a block that was counted in parts. */
void mtp_limit_note_refusal(size_t bytes);
/* SIZE_MAX with no limit. */
size_t mtp_limit_room(void);

/* Whether either limit is. */
static inline bool limit_is_below(size_t bytes)
{
    size_t limit = setting(MTPOOL_OPT_LIMIT), resident = setting(MTPOOL_OPT_RESIDENT_LIMIT);
    return (limit != 0 && limit < bytes) || (resident != 0 && resident < bytes);
}

enum charge { WITHIN_LIMIT, PAST_LIMIT };

/* Counts up to `count` blocks, and returns how many the limit allows. */
static inline size_t limit_charge(struct ledger *ledger, size_t size, size_t count,
                                  enum charge charge)
{
    size_t limit = setting(MTPOOL_OPT_LIMIT);
    if (likely(limit == 0))
        LEDGER_ADD(ledger, unmetered, size * count);
    else if (charge == PAST_LIMIT)
        mtp_limit_meter_anyway(size * count);
    else
        return mtp_limit_meter(limit, size, count);
    return count;
}

static inline void limit_refund(struct ledger *ledger, size_t bytes)
{
    limit_charge(ledger, -bytes, 1, PAST_LIMIT);
}

#endif
