/* Taking cached blocks, and budget, back from other threads. No lock may be held. */
#ifndef MTP_RECLAIM_H
#define MTP_RECLAIM_H

#include "budget.h"

/* From some threads that have been quiet, when the budget has refused a wish. It may do nothing. */
void mtp_reclaim_idle(uint64_t now, enum wish refused);
/* From every thread, this one included. */
void mtp_reclaim_all(void);

#endif
