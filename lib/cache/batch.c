#include "batch.h"

/* A long batch of scattered blocks shrinks by this much at a miss, so that the flush is short. */
constexpr size_t STEP_DOWN = 16;

/* A batch of at most so many blocks, and so many bytes. */
struct cap {
    size_t blocks, bytes;
};

/* SGI's 20. An object pool has just one list, and is often short-lived. */
static const struct cap first_cap = {20, 8 * KIB}, first_objpool_cap = {64, 8 * KIB};
/* Enough to make a miss cost little, in an array of one page. More is no faster, holds more memory,
 * and lengthens the pause of one call. */
static const struct cap usual_cap = {248, 32 * KIB};
/* Scattered blocks are slower to flush, so a long batch of them would stall one call. */
static const struct cap scattered_cap = {32, 32 * KIB};
/* For a list that swings between empty and full: if it can hold the swing, it stops missing. */
static const struct cap swing_cap = {1984, 128 * KIB};
/* Buffers may always grow to this, for the caps above would have them miss every other call. */
static const struct cap buffer_cap = {16, 512 * KIB};

/* A block's stagger does not count, or a cap that fits eight pages would fit seven such blocks. */
static size_t blocks_within(struct cap cap, size_t block_size)
{
    uint32_t size = (uint32_t)(block_size > 4 * KIB ? block_size - STAGGER_BYTES : block_size);
    return cap.blocks * size <= cap.bytes ? cap.blocks : max_size((uint32_t)cap.bytes / size, 1);
}

size_t mtp_batch_first(size_t block_size, bool of_objpool)
{
    return blocks_within(of_objpool ? first_objpool_cap : first_cap, block_size);
}

static size_t largest_batch(const struct demand *demand, size_t block_size)
{
    bool is_scattered = demand->last == RAN_OVER && demand->spread == SCATTERED;
    struct cap cap = demand->has_swung ? swing_cap : is_scattered ? scattered_cap : usual_cap;
    return max_size(blocks_within(cap, block_size), blocks_within(buffer_cap, block_size));
}

size_t mtp_batch_review(struct demand *demand, size_t batch, size_t block_size)
{
    size_t most = largest_batch(demand, block_size);
    bool has_seen_enough = demand->misses >= MISSES_PER_REVIEW || demand->spread == PINNING;
    if (demand->spread == PINNING) /* or cached blocks would keep the end of a spike resident */
        batch = max_size(batch / 2, 1);
    else if (batch < most && has_seen_enough)
        batch = min_size(2 * batch, most);
    else if (batch > most && is_streaming(demand))
        batch = demand->spread == SCATTERED ? max_size(excess(batch, STEP_DOWN), most) : most;
    if (demand->spread == PINNING || demand->last == RAN_DRY) /* a refill comes in address order */
        demand->spread = TOGETHER;
    if (has_seen_enough)
        demand->misses = demand->has_swung = 0;
    return batch;
}

size_t mtp_batch_to_keep(size_t count, size_t batch)
{
    if (batch <= scattered_cap.blocks)
        return batch;
    return min_size(count - scattered_cap.blocks, 2 * (batch - STEP_DOWN));
}
