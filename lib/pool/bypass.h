/* Blocks for a thread that cannot pass the gate, because a fork is overdue (base/gate.h).
 *
 * It takes no lock, and each step leaves the heap whole, so the child may be made at any moment. It
 * gets blocks from a span in a mapping of its own, which is born with every block counted as out.
 * What it frees waits on a stack until someone inside the gate settles it. */
#ifndef MTP_BYPASS_H
#define MTP_BYPASS_H

#include "shard.h"

/* For a plain bucket. NULL at the limit, or when the system has no more. */
void *mtp_bypass_take(struct bucket *bucket);
/* For a block of a plain bucket or a large block, which has passed its checks. */
void mtp_bypass_give(void *block);
/* Inside the gate: returns all those blocks to the pool, and those that nobody took. */
void mtp_bypass_settle(void);
/* The bucket's bytes that went out this way, which no shard's tally has. */
size_t mtp_bypass_bytes_out(size_t number);

#endif
