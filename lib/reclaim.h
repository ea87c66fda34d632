/* Taking cached blocks, and budget, back from other threads. No lock may be held. */
#ifndef MTP_RECLAIM_H
#define MTP_RECLAIM_H

#include "base.h"

/* From some threads that have been quiet, when the budget is short. It may do nothing; an
 * insistent one waits for the registry. */
void mtp_reclaim_idle(uint64_t now, bool insistent);
/* From the caches that exited threads left, where they might pin spans for ever. It may do nothing.
 */
void mtp_reclaim_spares(void);
/* From every thread, this one included. */
void mtp_reclaim_all(void);
/* After that: releases the arrays of the other threads' lists. */
void mtp_reclaim_arrays(void);

#endif
