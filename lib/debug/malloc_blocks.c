/* A block of the first level has padding, a header, the data, and poison. */
#include "debug.h"

#include "../base/dropin.h"
#include "poison.h"

constexpr size_t LARGEST_HELD = MIB;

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
        mtp_first_level_put(debug_header_of(block)->allocation);
    }
}

void *mtp_debug_malloc(struct client *client, const struct request *asked)
{
    struct request request = *asked;
    size_t size = request.size;
    size_t lead =
        round_up(sizeof(struct debug_header), max_size(request.alignment, MALLOC_ALIGNMENT));
    hold(size, nullptr);
    request.size += lead + GUARD_BYTES;
    char *allocation = mtp_first_level_get(&request);
    if (!allocation)
        return nullptr;
    if (size > 0 && !first_level_count(client, size, request.charge)) {
        mtp_first_level_put(allocation);
        return nullptr;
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

void mtp_debug_free(struct client *client, void *block)
{
    if (!check_header(block)) {
        mtp_first_level_free(client, block);
        return;
    }
    struct debug_header *header = debug_header_of(block);
    header->mark = free_mark(block);
    first_level_uncount(client, header->size);
    if (header->size > LARGEST_HELD) {
        mtp_first_level_put(header->allocation);
        return;
    }
    memset(block, POISON, header->size);
    hold(header->size, block);
}

void mtp_debug_finish()
{
    for (size_t place = 0; place < COUNT_OF(held_back); place++)
        hold(place, nullptr);
}
