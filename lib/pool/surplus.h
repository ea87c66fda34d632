/* Releasing kept pages, the old before the young, by the rules of pages/retain.h. The program's
 * calls and the background thread both come this way, inside the gate and with no shard locked. */
#ifndef MTP_SURPLUS_H
#define MTP_SURPLUS_H

#include "../base/base.h"

/* Every call that returns memory to the pool ends with the first, and every call that takes new
 * pages with the second. */
void mtp_surplus_after_return();
void mtp_surplus_after_growth();

/* Brings the totals up to date, and returns the exact bytes that are kept. */
size_t mtp_surplus_count();
/* For a trim. */
void mtp_surplus_release_all();

/* For a caller with a `hand` of its own, which starts at the first stop of a lap. Releases one
 * stretch of old pages, of about `bytes` at most, and moves `hand` on as needed. False at the end
 * of the lap. */
bool mtp_surplus_step(size_t *hand, size_t bytes);
/* Makes all kept pages old, and returns the first stop of the new lap. */
size_t mtp_surplus_start_lap();

#endif
