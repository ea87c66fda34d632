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

#include "client.h"

/* What limit_charge does when a limit is set. */
size_t mtp_limit_meter(struct client *client, size_t limit, size_t size, size_t count);
void mtp_limit_meter_anyway(size_t bytes);
/* Tells the meter the sum of all ledgers. */
void mtp_limit_rebase(size_t unmetered);
/* SIZE_MAX with no limit. */
size_t mtp_limit_room();

/* Whether MTPOOL_LIMIT or MTPOOL_RESIDENT_LIMIT is set, and is less than this. */
static inline bool limit_is_below(size_t bytes)
{
    size_t limit = setting(MTPOOL_OPT_LIMIT), resident = setting(MTPOOL_OPT_RESIDENT_LIMIT);
    return (limit != 0 && limit < bytes) || (resident != 0 && resident < bytes);
}

enum charge { WITHIN_LIMIT, PAST_LIMIT };

/* Counts up to `count` blocks, and returns how many the limit allows. */
static inline size_t limit_charge(struct client *client, size_t size, size_t count,
                                  enum charge charge)
{
    size_t limit = setting(MTPOOL_OPT_LIMIT);
    if (likely(limit == 0))
        LEDGER_ADD(client, unmetered, size * count);
    else if (charge == PAST_LIMIT)
        mtp_limit_meter_anyway(size * count);
    else
        return mtp_limit_meter(client, limit, size, count);
    return count;
}

static inline void limit_refund(struct client *client, size_t bytes)
{
    limit_charge(client, -bytes, 1, PAST_LIMIT);
}

#endif
