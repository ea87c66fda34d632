/* The first level: malloc, with its bytes counted. Called from outside the gate, or by the thread
 * that has closed it. */
#ifndef MTP_FIRST_LEVEL_H
#define MTP_FIRST_LEVEL_H

#include "../base/dropin.h"
#include "../pages/retain.h"
#include "request.h"

#include <errno.h>

enum malloc_search { MALLOC_UNKNOWN, MALLOC_BEING_NOTED, MALLOC_FOUND, MALLOC_ABSENT };
EXTERN enum malloc_search mtp_malloc_search; /* atomic */

/* In a static program on the drop-in, these are the drop-in's own calls. */
EXTERN struct mtpool_malloc mtp_next_malloc;

/* The slow path of find_first_level. */
bool mtp_first_level_search(void);

/* Looks for that malloc, unless that is done. False in a static program on the drop-in, which has
 * no other malloc; and for a thread that allocates in the course of that search. */
ALWAYS_INLINE bool find_first_level(void)
{
    return likely(__atomic_load_n(&mtp_malloc_search, __ATOMIC_ACQUIRE) == MALLOC_FOUND) ||
           mtp_first_level_search();
}

/* ---- The memory alone, once that has been called. A get keeps errno unless it fails, and a put
 * always. All are inline, since by default every request above 128 bytes comes this way. ---- */

ALWAYS_INLINE void *first_level_get(const struct request *request)
{
    /* malloc aligns a block only for what fits in it. This also keeps size 0 from it. */
    if (request->alignment <= min_size(request->size, MALLOC_ALIGNMENT))
        return request->zeroed ? mtp_next_malloc.calloc(1, request->size)
                               : mtp_next_malloc.malloc(request->size);
    void *block;
    size_t alignment = max_size(request->alignment, sizeof block);
    if (mtp_next_malloc.posix_memalign(&block, alignment, max_size(request->size, 1)) != 0)
        return NULL;
    return request->zeroed ? memset(block, 0, request->size) : block;
}

ALWAYS_INLINE void first_level_put(void *block)
{
    int saved_errno = errno;
    mtp_next_malloc.free(block);
    errno = saved_errno;
}

ALWAYS_INLINE size_t first_level_size(void *block)
{
    return mtp_next_malloc.malloc_usable_size(block);
}

/* ---- The count alone ---- */

/* Under a resident limit, for bytes that the other limit has allowed. A refusal refunds those. */
bool mtp_first_level_admit(struct ledger *ledger, size_t bytes, enum charge charge);

ALWAYS_INLINE bool first_level_count(struct ledger *ledger, size_t bytes, enum charge charge)
{
    if (unlikely(!limit_charge(ledger, bytes, 1, charge)))
        return false;
    if (unlikely(setting(MTPOOL_OPT_RESIDENT_LIMIT)) &&
        !mtp_first_level_admit(ledger, bytes, charge))
        return false;
    LEDGER_ADD(ledger, first_level_bytes, bytes);
    return true;
}

ALWAYS_INLINE void first_level_uncount(struct ledger *ledger, size_t bytes)
{
    first_level_count(ledger, -bytes, PAST_LIMIT);
}

/* ---- The memory and the count together ---- */

ALWAYS_INLINE void *first_level_alloc(struct ledger *ledger, const struct request *request)
{
    /* The limits are asked first, since even a block that is freed at once may have been paged in.
     */
    if (unlikely(setting(MTPOOL_OPT_LIMIT) | setting(MTPOOL_OPT_RESIDENT_LIMIT)) &&
        request->charge == WITHIN_LIMIT &&
        (mtp_limit_room() < request->size || !mtp_retain_has_room(request->size)))
        return NULL;
    void *block = first_level_get(request);
    if (likely(block) && !first_level_count(ledger, first_level_size(block), request->charge)) {
        first_level_put(block);
        return NULL;
    }
    return block;
}

ALWAYS_INLINE void first_level_free(struct ledger *ledger, void *block)
{
    first_level_uncount(ledger, first_level_size(block));
    first_level_put(block);
}

void *mtp_first_level_realloc(struct ledger *ledger, void *block, size_t size);

#endif
