#include "batch.h"

/* A batch doubles after this many misses. Fewer would leave long lists with a thread that works
 * once and then parks. */
#define MISSES_TO_GROW 8
#define STREAMING_MISSES 16
/* A long batch of scattered blocks shrinks by this much at each miss, which one short flush covers.
 */
#define STEP_DOWN 16

/* A batch of at most so many blocks, and so many bytes. */
struct cap {
    size_t blocks, bytes;
};

/* SGI's 20. An object pool has just one list, and is often short-lived. */
static const struct cap first_cap = {20, 8 * KIB}, first_objpool_cap = {64, 8 * KIB};
/* Enough to make a miss cost little, in an array of one page. More is no faster, holds more memory,
 * and lengthens the pause of one call. */
static const struct cap usual_cap = {248, 32 * KIB};
/* Scattered blocks take several times as long to flush. This halves the slowest calls. */
static const struct cap scattered_cap = {32, 32 * KIB};
/* For a list that swings between dry and over: if it can hold the swing, it stops missing. */
static const struct cap swing_cap = {1984, 128 * KIB};
/* Buffers may always grow to this, for the caps above would have them miss every other call. */
static const struct cap buffer_cap = {8, 512 * KIB};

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

bool mtp_batch_is_streaming(const struct demand *demand)
{
    return demand->streak > STREAMING_MISSES;
}

size_t mtp_batch_to_keep(size_t count, size_t batch)
{
    if (batch <= scattered_cap.blocks)
        return batch;
    return min_size(count - scattered_cap.blocks, 2 * (batch - STEP_DOWN));
}

static size_t largest_batch(const struct demand *demand, bool has_swung, size_t block_size)
{
    struct cap cap = has_swung                     ? swing_cap
                     : demand->spread == SCATTERED ? scattered_cap
                                                   : usual_cap;
    return max_size(blocks_within(cap, block_size), blocks_within(buffer_cap, block_size));
}

size_t mtp_batch_follow(struct demand *demand, enum miss miss, size_t batch, size_t block_size)
{
    bool turned = demand->ran_over != (miss == RAN_OVER);
    bool has_swung = turned && !mtp_batch_is_streaming(demand);
    demand->ran_over = miss == RAN_OVER;
    demand->streak = (uint8_t)(turned ? 1 : min_size(demand->streak + 1U, UINT8_MAX));
    demand->misses = (uint8_t)min_size(demand->misses + 1U, MISSES_TO_GROW);
    if (miss == RAN_DRY && demand->spread == SCATTERED)
        demand->spread = TOGETHER; /* a refill comes in address order */

    size_t wanted = batch, most = largest_batch(demand, has_swung, block_size);
    if (demand->spread == PINNING) {
        /* This halves what stays resident around the survivors of a spike. */
        wanted = max_size(batch / 2, 1);
        demand->spread = TOGETHER;
        demand->misses = 0;
    } else if (batch < most && demand->misses == MISSES_TO_GROW) {
        wanted = min_size(2 * batch, most);
        demand->misses = 0;
    } else if (batch > most && mtp_batch_is_streaming(demand)) {
        wanted = demand->spread == SCATTERED ? max_size(excess(batch, STEP_DOWN), most) : most;
    }
    return wanted;
}
