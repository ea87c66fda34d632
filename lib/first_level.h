/* The first level: malloc, with its bytes counted. No lock may be held.
 *
 * Allocating and freeing are inline, because all that they cost comes on top of malloc. */
#ifndef MTP_FIRST_LEVEL_H
#define MTP_FIRST_LEVEL_H

#include "dropin.h"
#include "limit.h"

#include <errno.h>

#define MALLOC_ALIGNMENT 16

/* What is asked for, of either level. */
struct request {
    size_t size;
    size_t alignment; /* a power of two; 1 is whatever suits the size */
    bool zeroed;
    enum charge charge;
};

extern struct mtpool_malloc mtp_beneath;
extern enum search { UNKNOWN, BEING_WRITTEN, KNOWN } mtp_beneath_search;

void mtp_first_level_search(void);

/* The malloc beneath. It is looked for at first use, since the search may allocate small blocks. */
ALWAYS_INLINE const struct mtpool_malloc *beneath(void)
{
    while (unlikely(__atomic_load_n(&mtp_beneath_search, __ATOMIC_ACQUIRE) != KNOWN))
        mtp_first_level_search();
    return &mtp_beneath;
}

/* Whether a block may have come from that malloc without passing through mtpool. */
bool mtp_first_level_has_strangers(void);

/* ---- The memory alone ---- */

void *mtp_first_level_get_aligned(struct request request);

ALWAYS_INLINE void *first_level_get(struct request request)
{
    /* malloc aligns a block only for what fits in it. This also keeps size 0 from it. */
    if (unlikely(request.alignment > min_size(request.size, MALLOC_ALIGNMENT)))
        return mtp_first_level_get_aligned(request);
    return request.zeroed ? beneath()->calloc(1, request.size) : beneath()->malloc(request.size);
}

ALWAYS_INLINE void first_level_put(void *block)
{
    int saved_errno = errno;
    beneath()->free(block);
    errno = saved_errno;
}

/* ---- The count alone ---- */

ALWAYS_INLINE bool first_level_count(struct ledger *ledger, size_t bytes, enum charge charge)
{
    if (unlikely(!limit_charge(ledger, bytes, 1, charge)))
        return false;
    LEDGER_ADD(ledger, first_level_bytes, bytes);
    return true;
}

ALWAYS_INLINE void first_level_uncount(struct ledger *ledger, size_t bytes)
{
    first_level_count(ledger, -bytes, PAST_LIMIT);
}

/* ---- Both ---- */

ALWAYS_INLINE void *first_level_alloc(struct ledger *ledger, struct request request)
{
    void *block = first_level_get(request);
    if (likely(block) &&
        !first_level_count(ledger, beneath()->malloc_usable_size(block), request.charge)) {
        first_level_put(block);
        return NULL;
    }
    return block;
}

ALWAYS_INLINE void first_level_free(struct ledger *ledger, void *block)
{
    first_level_uncount(ledger, beneath()->malloc_usable_size(block));
    first_level_put(block);
}

void *mtp_first_level_realloc(struct ledger *ledger, void *block, size_t size);

#endif
