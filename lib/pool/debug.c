#include "debug.h"

#include "../base/dropin.h"
#include "../base/gate.h"
#include "large.h"

static void expect_poison(const void *block, size_t from, size_t to, enum misuse otherwise)
{
    for (const unsigned char *bytes = block; from < to; from++)
        if (bytes[from] != POISON)
            mtp_abort_misuse(otherwise, block);
}

/* ---- In a span: the data, poison, and in the stride's last word the size ---- */

static size_t guard_end(const struct bucket *bucket)
{
    return bucket->cut.stride - sizeof(mtpool_word);
}

static mtpool_word *size_word(const struct bucket *bucket, const void *block)
{
    return (mtpool_word *)((uintptr_t)block + guard_end(bucket));
}

void mtp_debug_hand_out(const struct bucket *bucket, void *block, size_t size)
{
    expect_poison(block, 0, bucket->cut.stride, WRITE_AFTER_FREE);
    *size_word(bucket, block) = size ^ free_mark(block);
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

void mtp_debug_poison(const struct bucket *bucket, void *block)
{
    memset(block, POISON, bucket->cut.stride);
}

/* ---- In a run: the data and poison, with the size in the run's record ---- */

void mtp_debug_guard_run(struct run *run, size_t size)
{
    char *block = first_block_of(run);
    if (!run->is_mapping)
        mtp_poison_check_pages(run, block, run->bytes);
    large_in_run(run)->asked = size;
    memset(block + size, POISON, GUARD_BYTES);
}

void mtp_debug_poison_run(const struct run *run)
{
    if (!run->is_mapping)
        memset(run->start, POISON, run->bytes);
}

size_t mtp_debug_run_size(struct run *run)
{
    size_t size = large_in_run(run)->asked;
    expect_poison(first_block_of(run), size, size + GUARD_BYTES, WRITE_PAST_END);
    return size;
}

/* ---- On the first level: padding, a header, the data, and poison ---- */

#define LARGEST_HELD MIB

/* The mark comes last, where a block of any malloc has a word that can be read. */
struct debug_header {
    void *allocation;
    size_t size;
    uint64_t mark; /* free_mark() once freed, and its complement while live */
};

/* Once malloc has a block back, nothing can be learnt from it. So the block of each size that was
 * freed last is held here, uncounted, until that size is next asked for or freed. */
static void *held_back[251];

static struct debug_header *debug_header_of(void *block)
{
    return (struct debug_header *)block - 1;
}

static void hold(size_t place, void *block)
{
    block = __atomic_exchange_n(&held_back[place % COUNT_OF(held_back)], block, __ATOMIC_ACQ_REL);
    if (block) {
        expect_poison(block, 0, debug_header_of(block)->size + GUARD_BYTES, WRITE_AFTER_FREE);
        first_level_put(debug_header_of(block)->allocation);
    }
}

void *mtp_debug_malloc(struct ledger *ledger, const struct request *asked)
{
    struct request request = *asked;
    size_t size = request.size;
    size_t lead =
        round_up(sizeof(struct debug_header), max_size(request.alignment, MALLOC_ALIGNMENT));
    hold(size, NULL);
    request.size += lead + GUARD_BYTES;
    char *allocation = first_level_get(&request);
    if (!allocation)
        return NULL;
    if (size > 0 && !first_level_count(ledger, size, request.charge)) {
        first_level_put(allocation);
        return NULL;
    }
    char *block = allocation + lead;
    *debug_header_of(block) = (struct debug_header){allocation, size, ~free_mark(block)};
    memset(block + size, POISON, GUARD_BYTES);
    return block;
}

/* False for a block that the malloc beneath the drop-in gave out. */
static bool check_header(void *block)
{
    uint64_t mark;
    memcpy(&mark, (char *)block - sizeof mark, sizeof mark);
    if (mark == free_mark(block))
        mtp_abort_misuse(DOUBLE_FREE, block);
    if (mark != ~free_mark(block)) {
        if (is_under_dropin())
            return false;
        mtp_abort_misuse(INVALID_POINTER, block);
    }
    size_t size = debug_header_of(block)->size;
    expect_poison(block, size, size + GUARD_BYTES, WRITE_PAST_END);
    return true;
}

size_t mtp_debug_malloc_size(void *block)
{
    return check_header(block) ? debug_header_of(block)->size : first_level_size(block);
}

void mtp_debug_free(struct ledger *ledger, void *block)
{
    if (!check_header(block)) {
        first_level_free(ledger, block);
        return;
    }
    struct debug_header *header = debug_header_of(block);
    header->mark = free_mark(block);
    first_level_uncount(ledger, header->size);
    if (header->size > LARGEST_HELD) {
        first_level_put(header->allocation);
        return;
    }
    memset(block, POISON, header->size);
    hold(header->size, block);
}

void mtp_debug_finish(void)
{
    for (size_t place = 0; place < COUNT_OF(held_back); place++)
        hold(place, NULL);
}
