/* The first level: malloc, with its bytes counted. No lock may be held. */
#ifndef MTP_FIRST_LEVEL_H
#define MTP_FIRST_LEVEL_H

#include "dropin.h"
#include "limit.h"

#include <errno.h>

/* What is asked for, of either level. */
struct request {
    size_t size;
    size_t alignment; /* a power of two; 1 is whatever suits the size */
    bool zeroed;
    enum charge charge;
};

EXTERN struct mtpool_malloc mtp_beneath;
EXTERN enum search { UNKNOWN, BEING_WRITTEN, KNOWN } mtp_beneath_search;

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

/* The memory alone. */
void *mtp_first_level_get(struct request request);
void mtp_first_level_put(void *block);

/* The count alone. */
bool mtp_first_level_count(struct ledger *ledger, size_t bytes, enum charge charge);
void mtp_first_level_uncount(struct ledger *ledger, size_t bytes);

/* Both. */
void *mtp_first_level_alloc(struct ledger *ledger, struct request request);
void *mtp_first_level_realloc(struct ledger *ledger, void *block, size_t size);
void mtp_first_level_free(struct ledger *ledger, void *block);

/* ---- The usual case, inline, because all that it costs comes on top of malloc ---- */

/* Whether the two calls below may be used. They also need a ledger. */
ALWAYS_INLINE bool first_level_is_usual(void)
{
    size_t unknown = __atomic_load_n(&mtp_beneath_search, __ATOMIC_ACQUIRE) ^ KNOWN;
    return (unknown | setting(MTPOOL_OPT_LIMIT) | setting(MTPOOL_OPT_DEBUG)) == 0;
}

ALWAYS_INLINE void count_usual(struct ledger *ledger, size_t bytes)
{
    LEDGER_ADD(ledger, unmetered, bytes);
    LEDGER_ADD(ledger, first_level_bytes, bytes);
}

ALWAYS_INLINE void free_keeping_errno(void *block)
{
    int saved_errno = errno;
    mtp_beneath.free(block);
    errno = saved_errno;
}

ALWAYS_INLINE void *first_level_alloc_usual(struct ledger *ledger, size_t size)
{
    void *block = mtp_beneath.malloc(size);
    if (likely(block))
        count_usual(ledger, mtp_beneath.malloc_usable_size(block));
    return block;
}

ALWAYS_INLINE void first_level_free_usual(struct ledger *ledger, void *block)
{
    count_usual(ledger, -mtp_beneath.malloc_usable_size(block));
    free_keeping_errno(block);
}

#endif
