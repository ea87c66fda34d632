#include "first_level.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#pragma weak mtpool_dropin_v1

static struct mtpool_malloc beneath;
static enum { UNKNOWN, BEING_WRITTEN, KNOWN } beneath_state;

/* Not pthread_once: the search takes the loader's lock, whose holder may be waiting here. */
COLD static void find_malloc(void)
{
    struct mtpool_malloc found = {malloc,         calloc, realloc,
                                  posix_memalign, free,   malloc_usable_size};
    if (&mtpool_dropin_v1)
        mtpool_dropin_v1.find_next(&found);
    __typeof__(beneath_state) state = UNKNOWN;
    if (__atomic_compare_exchange_n(&beneath_state, &state, BEING_WRITTEN, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED)) {
        beneath = found;
        __atomic_store_n(&beneath_state, KNOWN, __ATOMIC_RELEASE);
    }
}

const struct mtpool_malloc *mtp_malloc(void)
{
    while (unlikely(__atomic_load_n(&beneath_state, __ATOMIC_ACQUIRE) != KNOWN))
        find_malloc();
    return &beneath;
}

bool mtp_first_level_has_strangers(void)
{
    return &mtpool_dropin_v1 != NULL;
}

static void add_bytes(struct ledger *ledger, size_t bytes)
{
    LEDGER_ADD(ledger, first_level_bytes, bytes);
}

bool mtp_first_level_count(struct ledger *ledger, void *block, enum charge charge)
{
    size_t bytes = beneath.malloc_usable_size(block);
    if (unlikely(!limit_charge(ledger, bytes, 1, charge)))
        return false;
    add_bytes(ledger, bytes);
    return true;
}

void mtp_first_level_uncount(struct ledger *ledger, void *block)
{
    size_t bytes = mtp_malloc()->malloc_usable_size(block);
    limit_refund(ledger, bytes);
    add_bytes(ledger, -bytes);
}

void mtp_first_level_drop(void *block)
{
    int saved_errno = errno;
    beneath.free(block);
    errno = saved_errno;
}

static void *call_malloc(const struct request *request)
{
    const struct mtpool_malloc *libc = mtp_malloc();
    size_t size = max_size(request->size, 1);
    if (likely(request->alignment <= min_size(size, MALLOC_ALIGNMENT)))
        return request->zeroed ? libc->calloc(1, size) : libc->malloc(size);

    void *block;
    if (libc->posix_memalign(&block, max_size(request->alignment, sizeof block), size) != 0)
        return NULL;
    return request->zeroed ? memset(block, 0, size) : block;
}

void *mtp_first_level_alloc(struct ledger *ledger, const struct request *request)
{
    void *block = call_malloc(request);
    if (likely(block) && unlikely(!mtp_first_level_count(ledger, block, request->charge))) {
        mtp_first_level_drop(block);
        return NULL;
    }
    return block;
}

void *mtp_first_level_realloc(struct ledger *ledger, void *block, size_t size)
{
    /* A realloc cannot be undone, so growth is paid for beforehand. */
    size_t before = mtp_malloc()->malloc_usable_size(block);
    size_t deposit = size > before ? size - before + MALLOC_ROUNDING : 0;
    if (deposit > 0 && !limit_charge(ledger, deposit, 1, WITHIN_LIMIT))
        return NULL;
    void *moved = beneath.realloc(block, size);
    size_t growth = moved ? beneath.malloc_usable_size(moved) - before : 0;
    limit_refund(ledger, deposit - growth);
    add_bytes(ledger, growth);
    return moved;
}

void mtp_first_level_free(struct ledger *ledger, void *block)
{
    mtp_first_level_uncount(ledger, block);
    mtp_first_level_drop(block);
}
