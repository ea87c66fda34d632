#include "debug.h"

#include "cache.h"
#include "chunk.h"

static void expect_poison(const void *block, size_t from, size_t to, enum misuse otherwise)
{
    for (const unsigned char *bytes = block; from < to; from++)
        if (bytes[from] != POISON)
            mtp_report_misuse(otherwise, block);
}

/* ---- Pool blocks: the data, poison, and in the stride's last word the size ---- */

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
    mtp_pool_check_out(bucket, block);
    uint64_t size = *size_word(bucket, block) ^ free_mark(block);
    if (size > bucket->size)
        mtp_report_misuse(WRITE_PAST_END, block);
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

/* ---- First-level blocks: padding, a header, the data, and poison ---- */

#define GUARD_BYTES 16
#define LARGEST_HELD MIB

/* The mark comes last, where a block of any malloc has a word that can be read. */
struct header {
    void *allocation;
    size_t size;
    uint64_t mark; /* free_mark() once freed, and its complement while live */
};

/* Once malloc has a block back, nothing can be learnt from it. So the block of each size that was
 * freed last is held here, uncounted, until that size is next asked for or freed. */
static void *held[251];

static struct header *header_of(void *block)
{
    return (struct header *)block - 1;
}

static void hold(size_t place, void *block)
{
    block = __atomic_exchange_n(&held[place % COUNT_OF(held)], block, __ATOMIC_ACQ_REL);
    if (block) {
        expect_poison(block, 0, header_of(block)->size + GUARD_BYTES, WRITE_AFTER_FREE);
        mtp_first_level_put(header_of(block)->allocation);
    }
}

void *mtp_debug_large_alloc(struct ledger *ledger, struct request request)
{
    size_t size = request.size;
    size_t lead = round_up(sizeof(struct header), max_size(request.alignment, MALLOC_ALIGNMENT));
    hold(size, NULL);
    request.size += lead + GUARD_BYTES;
    char *allocation = mtp_first_level_get(request);
    if (!allocation)
        return NULL;
    if (size > 0 && !mtp_first_level_count(ledger, size, request.charge)) {
        mtp_first_level_put(allocation);
        return NULL;
    }
    char *block = allocation + lead;
    *header_of(block) = (struct header){allocation, size, ~free_mark(block)};
    memset(block + size, POISON, GUARD_BYTES);
    return block;
}

/* False for a block that the malloc beneath the drop-in gave out. */
static bool check_large(void *block)
{
    uint64_t mark;
    memcpy(&mark, (char *)block - sizeof mark, sizeof mark);
    if (mark == free_mark(block))
        mtp_report_misuse(DOUBLE_FREE, block);
    if (mark != ~free_mark(block)) {
        if (mtp_first_level_has_strangers())
            return false;
        mtp_report_misuse(INVALID_POINTER, block);
    }
    size_t size = header_of(block)->size;
    expect_poison(block, size, size + GUARD_BYTES, WRITE_PAST_END);
    return true;
}

size_t mtp_debug_large_size(void *block)
{
    return check_large(block) ? header_of(block)->size : beneath()->malloc_usable_size(block);
}

void mtp_debug_large_free(struct ledger *ledger, void *block)
{
    if (!check_large(block)) {
        mtp_first_level_free(ledger, block);
        return;
    }
    struct header *header = header_of(block);
    header->mark = free_mark(block);
    mtp_first_level_uncount(ledger, header->size);
    if (header->size > LARGEST_HELD) {
        mtp_first_level_put(header->allocation);
        return;
    }
    memset(block, POISON, header->size);
    hold(header->size, block);
}

void mtp_debug_finish(void)
{
    for (size_t place = 0; place < COUNT_OF(held); place++)
        hold(place, NULL);
}
