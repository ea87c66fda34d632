/* The first level: malloc, with its bytes counted. No lock may be held. */
#ifndef MTP_FIRST_LEVEL_H
#define MTP_FIRST_LEVEL_H

#include "dropin.h"
#include "limit.h"

#define MALLOC_ALIGNMENT 16
/* How far malloc may round up a request that is not so large as to get pages of its own. */
#define MALLOC_ROUNDING 32

/* What is asked for, of either level. */
struct request {
    size_t size;
    size_t alignment; /* a power of two; 1 is whatever suits the size */
    bool zeroed;
    enum charge charge;
};

/* The malloc beneath, for memory that is not to be counted. */
const struct mtpool_malloc *mtp_malloc(void);
/* Whether a block may have come from that malloc without passing through mtpool. */
bool mtp_first_level_has_strangers(void);

void *mtp_first_level_alloc(struct ledger *ledger, const struct request *request);
void *mtp_first_level_realloc(struct ledger *ledger, void *block, size_t size);
void mtp_first_level_free(struct ledger *ledger, void *block);

/* Start and stop counting a block, without allocating or freeing it. */
bool mtp_first_level_count(struct ledger *ledger, void *block, enum charge charge);
void mtp_first_level_uncount(struct ledger *ledger, void *block);
/* Frees a block that is not counted. */
void mtp_first_level_drop(void *block);

#endif
