/* The first level: malloc, with its bytes counted. Called from outside the gate, or by the thread
 * that has closed it. */
#ifndef MTP_FIRST_LEVEL_H
#define MTP_FIRST_LEVEL_H

#include "request.h"

enum malloc_search { MALLOC_UNKNOWN, MALLOC_BEING_NOTED, MALLOC_FOUND, MALLOC_ABSENT };
EXTERN enum malloc_search mtp_malloc_search; /* atomic */

/* The slow path of find_first_level. */
bool mtp_first_level_search(void);

/* Looks for that malloc, unless that is done. False in a static program on the drop-in, which has
 * no other malloc; and for a thread that allocates in the course of that search. */
ALWAYS_INLINE bool find_first_level(void)
{
    return likely(__atomic_load_n(&mtp_malloc_search, __ATOMIC_ACQUIRE) == MALLOC_FOUND) ||
           mtp_first_level_search();
}

/* The memory alone, with nothing counted. A get keeps errno unless it fails, and a put always. */
void *mtp_first_level_get(const struct request *request);
void mtp_first_level_put(void *block);
size_t mtp_first_level_size(void *block);

/* The count alone. */
bool mtp_first_level_count(struct ledger *ledger, size_t bytes, enum charge charge);
void mtp_first_level_uncount(struct ledger *ledger, size_t bytes);

/* The memory and the count together. */
void *mtp_first_level_alloc(struct ledger *ledger, const struct request *request);
void *mtp_first_level_realloc(struct ledger *ledger, void *block, size_t size);
void mtp_first_level_free(struct ledger *ledger, void *block);

#endif
