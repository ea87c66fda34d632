/* A block of a span has the data, poison, and in the stride's last word the size. A large block has
 * the data and poison, and the size is in its run's record. */
#include "debug.h"

#include "../cache/runs.h"
#include "poison.h"

constexpr size_t LEAST_PAGE_BYTES = 4 * KIB;

/* A free page is all poison, or all zeroes once it has been released. The message names the block
 * that is there now, of those that lie `stride` apart. */
static void expect_untouched(const struct run *run, size_t stride)
{
    const char *first = first_block_of(run);
    for (const char *page = run->start; page < run->start + run->bytes; page += LEAST_PAGE_BYTES) {
        char expected = *page == 0 && page[LEAST_PAGE_BYTES - 1] == 0 ? 0 : (char)POISON;
        if (is_filled_with(page, LEAST_PAGE_BYTES, expected))
            continue;
        const char *at = page;
        while (at < page + LEAST_PAGE_BYTES - 1 && *at == expected)
            at++;
        mtp_abort_misuse(WRITE_AFTER_FREE,
                         first + excess((uintptr_t)at, (uintptr_t)first) / stride * stride);
    }
}

/* ---- Spans ---- */

static void poison_span(const struct span *span, bool is_new)
{
    if (is_new)
        expect_untouched(&span->run, span->bucket->cut.stride);
    memset(span->run.start, POISON, span->run.bytes);
}

/* Doubling leaves room for a guard, and keeps every alignment. */
const struct span_style mtp_debug_spans = {.stride_factor = 2, .fill = poison_span};

static size_t guard_end(const struct bucket *bucket)
{
    return bucket->cut.stride - sizeof(mtpool_word);
}

static mtpool_word *size_word(const struct bucket *bucket, const void *block)
{
    return (mtpool_word *)((uintptr_t)block + guard_end(bucket));
}

void *mtp_debug_take(struct cache *cache, struct bucket *bucket, const struct request *request)
{
    void *block = mtp_miss_take_unlisted(cache, bucket, request->charge);
    if (!block)
        return nullptr;
    expect_poison(block, 0, bucket->cut.stride, WRITE_AFTER_FREE);
    *size_word(bucket, block) = request->size ^ free_mark(block);
    return request->zeroed ? memset(block, 0, request->size) : block;
}

void mtp_debug_check(const struct bucket *bucket, const void *block)
{
    mtp_gate_enter();
    bool is_free = mtp_pool_holds(bucket, block);
    mtp_gate_leave();
    if (is_free)
        mtp_abort_misuse(DOUBLE_FREE, block);
    uint64_t size = *size_word(bucket, block) ^ free_mark(block);
    if (size > bucket->size)
        mtp_abort_misuse(WRITE_PAST_END, block);
    expect_poison(block, (size_t)size, guard_end(bucket), WRITE_PAST_END);
}

void mtp_debug_widen(const struct bucket *bucket, void *block)
{
    if (PEEK(*size_word(bucket, block)) == (bucket->size ^ free_mark(block)))
        return;
    mtp_debug_check(bucket, block);
    POKE(*size_word(bucket, block), bucket->size ^ free_mark(block));
}

void mtp_debug_give(struct cache *cache, struct bucket *bucket, void *block)
{
    memset(block, POISON, bucket->cut.stride);
    mtp_miss_give_unlisted(cache, bucket, block);
}

/* ---- Object pools ---- */

static struct outcome take_guarded_object(struct cache *cache, mtpool_objpool *pool)
{
    return (struct outcome){.object = mtp_debug_take(cache, &pool->bucket, &pool->request)};
}

static void check_guarded_object(mtpool_objpool *pool, void *object)
{
    mtp_debug_check(&pool->bucket, object);
}

static void give_guarded_object(struct cache *cache, mtpool_objpool *pool, void *object)
{
    mtp_debug_give(cache, &pool->bucket, object);
}

const struct store mtp_debug_store = {
    .take = take_guarded_object,
    .check = check_guarded_object,
    .give = give_guarded_object,
    ON_SPANS,
};

/* ---- Runs ---- */

void *mtp_debug_take_run(struct cache *cache, const struct request *request)
{
    struct request guarded = *request;
    guarded.size += GUARD_BYTES;
    char *block = mtp_run_take(cache, &guarded);
    if (!block)
        return nullptr;
    struct run *run = run_of(block);
    if (!run->is_mapping)
        expect_untouched(run, run->bytes);
    large_in_run(run)->asked = request->size;
    memset(block + request->size, POISON, GUARD_BYTES);
    return block;
}

size_t mtp_debug_run_size(struct run *run, const void *block)
{
    large_checked_size(run, block);
    size_t size = large_in_run(run)->asked;
    expect_poison(block, size, size + GUARD_BYTES, WRITE_PAST_END);
    return size;
}

void mtp_debug_give_run(struct cache *cache, struct run *run)
{
    if (!run->is_mapping)
        memset(run->start, POISON, run->bytes);
    mtp_run_give(cache, run);
}

/* ---- At exit. The message names the byte that was written. ---- */

static void check_free_blocks(const struct span *span)
{
    size_t stride = span->bucket->cut.stride;
    for (size_t index = 0; index < span->capacity; index++) {
        const char *block = first_block_of(&span->run) + index * stride;
        for (size_t at = 0; at < stride && bits_test(span->bitmap, index); at++)
            expect_poison(block + at, 0, 1, WRITE_AFTER_FREE);
    }
}

static void check_region(struct region *region, char *start)
{
    for (size_t unit = 0; unit < REGION_UNITS; unit++, start += UNIT_BYTES) {
        const struct span *span = span_in_run(region->runs[unit]);
        if (span && span->run.start == start && span->bin == bin_in(span->bucket, span->shard))
            check_free_blocks(span);
        else if (bits_test(region->sets[DIRTY].bits, unit))
            expect_untouched(&(struct run){.start = start, .bytes = UNIT_BYTES}, 1);
    }
}

void mtp_debug_check_free_memory()
{
    mtp_gate_enter_alone();
    mtp_pagemap_each_region(check_region);
    mtp_gate_leave_alone();
}
