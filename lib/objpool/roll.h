/* The roll of all object pools, by which a forked child finds those that it has to mend. */
#ifndef MTP_ROLL_H
#define MTP_ROLL_H

#include "store.h"

/* From inside the gate. A pool is on the roll for as long as it may have a span. */
void mtp_roll_add(mtpool_objpool *pool, size_t shard);
void mtp_roll_remove(mtpool_objpool *pool);

/* With no other thread in the library. The second empties every bin, for mtp_pool_mend to fill, and
 * forgets the leases of lost threads. */
bool mtp_roll_is_empty();
void mtp_roll_mend();

#endif
