/* Spare spans: the last few of a shard that have become empty. They stay whole, so that a bucket
 * whose use swings does not keep returning spans to the page heap, and making them again.
 *
 * A spare is away, and is linked into the `spares` of its bin and of its shard. Its pieces count as
 * idle. It goes to the page heap when it is among the oldest, and before that heap would grow. */
#ifndef MTP_SPARES_H
#define MTP_SPARES_H

#include "bin.h"

/* ---- Under the lock of the shard ---- */

static inline bool may_be_spare(const struct span *span)
{
    return !is_objpool(span->bucket) && !span->bucket->fill && span->released == 0;
}

/* For a span that has just become empty. Those that it displaces are added to `retired`. */
void mtp_spares_add(struct span *span, struct ring *retired);
/* Makes the bin's newest spare its first span, and returns it; or NULL. */
struct span *mtp_spares_revive(struct bin *bin);

/* ---- With no lock ---- */

/* Gives the oldest to the page heap. False if there is none. */
bool mtp_spares_drop_one(size_t shard);
/* A stage of pool/surplus.c. It gives every old spare to the page heap, where the pages stay old
 * for the later stages to release. So it returns 0. */
size_t mtp_spares_release(size_t shard, size_t hand, size_t bytes);

#endif
