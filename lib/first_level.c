#include "first_level.h"

#include <malloc.h>
#include <stdlib.h>

#pragma weak mtpool_dropin_v1

/* How far malloc may round up a request that is not so large as to get pages of its own. */
#define MALLOC_ROUNDING 32

struct mtpool_malloc mtp_beneath;
enum search mtp_beneath_search;

/* Not pthread_once: the search takes the loader's lock, whose holder may be waiting here. */
COLD void mtp_first_level_search(void)
{
    struct mtpool_malloc found = {malloc,         calloc, realloc,
                                  posix_memalign, free,   malloc_usable_size};
    if (&mtpool_dropin_v1)
        mtpool_dropin_v1.find_next(&found);
    enum search unknown = UNKNOWN;
    if (__atomic_compare_exchange_n(&mtp_beneath_search, &unknown, BEING_WRITTEN, false,
                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        mtp_beneath = found;
        __atomic_store_n(&mtp_beneath_search, KNOWN, __ATOMIC_RELEASE);
    }
}

bool mtp_first_level_has_strangers(void)
{
    return &mtpool_dropin_v1 != NULL;
}

void *mtp_first_level_get(struct request request)
{
    /* malloc aligns a block only for what fits in it. This also keeps size 0 from it. */
    if (request.alignment <= min_size(request.size, MALLOC_ALIGNMENT))
        return request.zeroed ? beneath()->calloc(1, request.size)
                              : beneath()->malloc(request.size);
    void *block;
    size_t alignment = max_size(request.alignment, sizeof block);
    if (beneath()->posix_memalign(&block, alignment, max_size(request.size, 1)) != 0)
        return NULL;
    return request.zeroed ? memset(block, 0, request.size) : block;
}

void mtp_first_level_put(void *block)
{
    beneath();
    free_keeping_errno(block);
}

bool mtp_first_level_count(struct ledger *ledger, size_t bytes, enum charge charge)
{
    if (unlikely(!limit_charge(ledger, bytes, 1, charge)))
        return false;
    LEDGER_ADD(ledger, first_level_bytes, bytes);
    return true;
}

void mtp_first_level_uncount(struct ledger *ledger, size_t bytes)
{
    mtp_first_level_count(ledger, -bytes, PAST_LIMIT);
}

void *mtp_first_level_alloc(struct ledger *ledger, struct request request)
{
    void *block = mtp_first_level_get(request);
    if (likely(block) &&
        !mtp_first_level_count(ledger, beneath()->malloc_usable_size(block), request.charge)) {
        mtp_first_level_put(block);
        return NULL;
    }
    return block;
}

void mtp_first_level_free(struct ledger *ledger, void *block)
{
    mtp_first_level_uncount(ledger, beneath()->malloc_usable_size(block));
    mtp_first_level_put(block);
}

void *mtp_first_level_realloc(struct ledger *ledger, void *block, size_t size)
{
    /* A realloc cannot be undone, so growth is paid for beforehand. */
    size_t before = beneath()->malloc_usable_size(block);
    size_t deposit = size > before ? size - before + MALLOC_ROUNDING : 0;
    if (deposit > 0 && !mtp_first_level_count(ledger, deposit, WITHIN_LIMIT))
        return NULL;
    void *moved = beneath()->realloc(block, size);
    size_t growth = moved ? beneath()->malloc_usable_size(moved) - before : 0;
    mtp_first_level_uncount(ledger, deposit - growth);
    return moved;
}
