#include "bypass.h"

#include "../base/gate.h"
#include "bin.h"
#include "large.h"
#include "pool.h"

/* All atomic. */
static struct {
    char *next; /* in the span that is being handed out, or NULL */
    size_t bytes_out;
} bypassed[BUCKETS];
static void *deferred; /* linked through their first words */
static bool is_unsettled;

static void push_deferred(void *block)
{
    void *first = PEEK(deferred);
    do
        *(void **)block = first;
    while (!__atomic_compare_exchange_n(&deferred, &first, block, true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED));
}

/* The caller must own the block, which keeps its span alive. NULL after the last. */
static char *block_after(const struct bucket *bucket, char *block)
{
    const struct cut *cut = &bucket->cut;
    return index_of(span_of(block), cut, block) + 1 < cut->blocks ? block + cut->stride : NULL;
}

/* Its first block; all are the caller's. */
static char *make_full_span(struct bucket *bucket)
{
    size_t bytes = (size_t)bucket->cut.blocks * bucket->size;
    if (!limit_charge(NULL, bytes, 1, WITHIN_LIMIT))
        return NULL;
    struct span *span = mtp_bin_make_span(bucket, 0, 0, NEW_PAGES);
    if (!span) {
        limit_refund(NULL, bytes);
        return NULL;
    }
    memset(span->bitmap, 0, bitmap_bytes(&bucket->cut));
    span->free = 0;
    span->idle = 0;
    span->is_away = false;
    ATOMIC_ADD(bypassed[bucket->number].bytes_out, bytes);
    ATOMIC_ADD(mtp_totals.in_use, bytes);
    return first_block_of(&span->run);
}

/* The fork may have ended, and have settled before this thread had finished. */
static void settle_if_open(void)
{
    __atomic_store_n(&is_unsettled, true, __ATOMIC_SEQ_CST);
    if (mtp_gate_try_enter()) {
        mtp_bypass_settle();
        mtp_gate_leave();
    }
}

/* A thread takes all that is left of the span, and puts back what it does not need. */
void *mtp_bypass_take(struct bucket *bucket)
{
    char **next = &bypassed[bucket->number].next;
    char *block = __atomic_exchange_n(next, NULL, __ATOMIC_SEQ_CST);
    if (!block && !(block = make_full_span(bucket)))
        return NULL;
    char *displaced = __atomic_exchange_n(next, block_after(bucket, block), __ATOMIC_SEQ_CST);
    for (char *after; displaced; displaced = after) {
        after = block_after(bucket, displaced);
        push_deferred(displaced);
    }
    settle_if_open();
    return block;
}

void mtp_bypass_give(void *block)
{
    push_deferred(block);
    settle_if_open();
}

static void settle_block(void *block)
{
    struct run *run = run_of(block);
    if (!run)
        mtp_abort_misuse(DOUBLE_FREE, block);
    struct span *span = span_in_run(run);
    if (is_debugging())
        memset(block, POISON, sizeof(mtpool_word));
    else if (span)
        set_mark(block);
    if (span)
        mtp_pool_give(NULL, span->bucket, &block, 1);
    else
        mtp_large_give(NULL, run);
}

void mtp_bypass_settle(void)
{
    if (!__atomic_load_n(&is_unsettled, __ATOMIC_SEQ_CST))
        return;
    __atomic_store_n(&is_unsettled, false, __ATOMIC_SEQ_CST);
    for (size_t number = 1; number < BUCKETS; number++) {
        char *block = __atomic_exchange_n(&bypassed[number].next, NULL, __ATOMIC_SEQ_CST);
        for (char *after; block; block = after) {
            after = block_after(&mtp_buckets[number], block);
            mtp_pool_give(NULL, &mtp_buckets[number], (void *[]){block}, 1);
        }
    }
    void *block = __atomic_exchange_n(&deferred, NULL, __ATOMIC_SEQ_CST);
    for (void *after; block; block = after) {
        after = *(void **)block;
        settle_block(block);
    }
}

size_t mtp_bypass_bytes_out(size_t number)
{
    return PEEK(bypassed[number].bytes_out);
}
