/* A large block of the pool: a run by itself, with its bytes counted. */
#ifndef MTP_LARGE_H
#define MTP_LARGE_H

#include "../pages/pagemap.h"
#include "request.h"

static inline size_t large_bytes(size_t size)
{
    return round_up(max_size(size, 1), UNIT_BYTES);
}

/* NULL at the limit, or when the system has no more. Outside the gate it takes no lock. */
void *mtp_large_take(struct ledger *ledger, const struct request *request);
void mtp_large_give(struct ledger *ledger, struct run *run);
/* The block at its new size, if that takes no copying; otherwise NULL. */
void *mtp_large_resize(struct ledger *ledger, struct run *run, size_t size);
size_t mtp_large_live_bytes(void);

#endif
