/* A large block of the pool: a run by itself, with its bytes counted. */
#ifndef MTP_LARGE_H
#define MTP_LARGE_H

#include "colour.h"
#include "request.h"

/* A block's size is a multiple of this, and leaves at least this much of its run for a colour. */
#define LARGE_STEP_BYTES (4 * KIB)

struct large {
    struct run run;
    size_t usable;
    size_t asked; /* only in debug mode */
};

static inline struct large *large_in_run(const struct run *run)
{
    return CONTAINER_OF(struct large, run, run);
}

static inline size_t large_usable_bytes(size_t size)
{
    return round_up(max_size(size, 1), LARGE_STEP_BYTES);
}

/* NULL at the limit, or when the system has no more. */
void *mtp_large_take(struct ledger *ledger, const struct request *request);
void mtp_large_give(struct ledger *ledger, struct run *run);
/* The block at its new size, if that takes no copying; otherwise NULL. */
void *mtp_large_resize(struct ledger *ledger, struct run *run, size_t size);
size_t mtp_large_live_bytes(void);

#endif
