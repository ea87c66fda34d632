/* The first level: malloc, with its bytes counted. Called from outside the gate, or by the thread
 * that has closed it. That thread opens it first, since malloc may wait for a fork, and the fork
 * for a thread at the gate. */
#ifndef MTP_FIRST_LEVEL_H
#define MTP_FIRST_LEVEL_H

#include "../base/dropin.h"
#include "../pages/retain.h"
#include "request.h"

enum malloc_search { MALLOC_UNKNOWN, MALLOC_BEING_NOTED, MALLOC_FOUND, MALLOC_ABSENT };
EXTERN enum malloc_search mtp_malloc_search; /* atomic */

/* In a static program on the drop-in, these are the drop-in's own calls. */
EXTERN struct mtpool_malloc mtp_next_malloc;

/* The slow path of find_first_level. */
bool mtp_first_level_search();

/* Looks for that malloc, unless that is done. False in a static program on the drop-in, which has
 * no other malloc; and for a thread that allocates in the course of that search. */
ALWAYS_INLINE bool find_first_level()
{
    return likely(__atomic_load_n(&mtp_malloc_search, __ATOMIC_ACQUIRE) == MALLOC_FOUND) ||
           mtp_first_level_search();
}

/* ---- The memory alone ----
 *
 * Only after find_first_level. A get keeps errno unless it fails, and a put always does. */

void *mtp_first_level_get(const struct request *request);
void mtp_first_level_put(void *block);

ALWAYS_INLINE size_t first_level_size(void *block)
{
    return mtp_next_malloc.malloc_usable_size(block);
}

/* ---- The count alone ---- */

/* Counts bytes against the resident limit, once MTPOOL_LIMIT has allowed them. If it refuses, they
 * are refunded to MTPOOL_LIMIT. */
bool mtp_first_level_admit(struct client *client, size_t bytes, enum charge charge);

ALWAYS_INLINE bool first_level_count(struct client *client, size_t bytes, enum charge charge)
{
    if (unlikely(!limit_charge(client, bytes, 1, charge)))
        return false;
    if (unlikely(setting(MTPOOL_OPT_RESIDENT_LIMIT)) &&
        !mtp_first_level_admit(client, bytes, charge))
        return false;
    LEDGER_ADD(client, first_level_bytes, bytes);
    return true;
}

ALWAYS_INLINE void first_level_uncount(struct client *client, size_t bytes)
{
    first_level_count(client, -bytes, PAST_LIMIT);
}

/* ---- The memory and the count together ---- */

void *mtp_first_level_alloc(struct client *client, const struct request *request);
void mtp_first_level_free(struct client *client, void *block);
void *mtp_first_level_realloc(struct client *client, void *block, size_t size);

/* ---- The same, while neither limit is set ----
 *
 * For a thread with a cache, outside the gate. By default, sizes above 128 come this way. */

ALWAYS_INLINE void count_unlimited(struct client *client, size_t bytes)
{
    POKE(client->ledger.unmetered, client->ledger.unmetered + bytes);
    POKE(client->ledger.first_level_bytes, client->ledger.first_level_bytes + bytes);
}

ALWAYS_INLINE void *first_level_alloc_unlimited(struct client *client, size_t size)
{
    void *block = mtp_next_malloc.malloc(size);
    if (likely(block))
        count_unlimited(client, first_level_size(block));
    return block;
}

ALWAYS_INLINE void first_level_free_unlimited(struct client *client, void *block)
{
    count_unlimited(client, -first_level_size(block));
    int saved_errno = *client->errno_at;
    mtp_next_malloc.free(block);
    *client->errno_at = saved_errno;
}

#endif
