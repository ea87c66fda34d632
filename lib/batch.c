#include "batch.h"

/* A batch doubles after this many misses within a period. Fewer would leave long lists with a
 * thread that works once and then parks; and misses that are further apart cost next to nothing. */
#define MISSES_TO_GROW 8
#define PERIOD_MS 16
#define STREAMING_MISSES 16
#define LONG_STREAMING_MISSES 64
#define SMALLEST_BATCH 2
/* A list of scattered blocks shrinks no faster than its short flushes empty it. */
#define STEP_DOWN 16

/* A batch within both caps. */
struct cap {
    size_t blocks, bytes;
};

/* SGI's 20. An object pool has just one list, and is often short-lived. */
static const struct cap first = {20, 8 * KIB}, first_of_objpool = {64, 8 * KIB};
/* Enough to make a miss cost little, in an array of one page; and twice that, once a stream has run
 * long enough to repay another page. More would only lengthen the pause of one call. */
static const struct cap streaming = {248, 31 * KIB}, long_streaming = {504, 31 * KIB};
/* Scattered blocks take several times as long to flush. */
static const struct cap scattered = {64, 32 * KIB};
/* For a list that swings between dry and over: if it can hold the swing, it stops missing. */
static const struct cap swinging = {1984, 128 * KIB};

static size_t blocks_within(struct cap cap, size_t block_size)
{
    return cap.blocks * block_size <= cap.bytes ? cap.blocks
                                                : max_size(cap.bytes / block_size, SMALLEST_BATCH);
}

size_t mtp_batch_first(size_t block_size, bool of_objpool)
{
    return blocks_within(of_objpool ? first_of_objpool : first, block_size);
}

bool mtp_batch_is_streaming(const struct demand *demand)
{
    return demand->streak > STREAMING_MISSES;
}

size_t mtp_batch_to_keep(size_t count, size_t batch)
{
    if (batch <= scattered.blocks)
        return batch;
    return min_size(count - scattered.blocks, 2 * (batch - STEP_DOWN));
}

/* The most that a batch may grow to, after this miss. */
static struct cap cap_to_grow(const struct demand *demand, bool swung)
{
    if (swung)
        return swinging;
    if (demand->spread == SCATTERED)
        return scattered;
    return demand->streak > LONG_STREAMING_MISSES ? long_streaming : streaming;
}

/* What a batch that grew for another purpose comes down to, in a stream. */
static size_t trimmed(const struct demand *demand, size_t batch, size_t block_size)
{
    size_t most = demand->spread == SCATTERED
                      ? max_size(excess(batch, STEP_DOWN), blocks_within(scattered, block_size))
                      : blocks_within(long_streaming, block_size);
    return min_size(batch, most);
}

size_t mtp_batch_follow(struct demand *demand, enum miss miss, uint64_t now, size_t batch,
                        size_t block_size)
{
    bool turned = demand->ran_over != (miss == RAN_OVER);
    bool swung = turned && !mtp_batch_is_streaming(demand);
    demand->ran_over = miss == RAN_OVER;
    demand->streak = (uint8_t)(turned ? 1 : min_size(demand->streak + 1U, UINT8_MAX));
    if (demand->period != (uint8_t)(now / PERIOD_MS))
        demand->misses = 0;
    demand->period = (uint8_t)(now / PERIOD_MS);
    demand->misses = (uint8_t)min_size(demand->misses + 1U, MISSES_TO_GROW);

    size_t wanted = batch, most = blocks_within(cap_to_grow(demand, swung), block_size);
    if (demand->spread == STRAYS)
        wanted = max_size(batch / 2, SMALLEST_BATCH);
    else if (demand->misses == MISSES_TO_GROW && batch < most)
        wanted = min_size(2 * batch, most);
    else if (mtp_batch_is_streaming(demand))
        wanted = trimmed(demand, batch, block_size);

    if (wanted != batch || demand->spread == STRAYS)
        demand->misses = 0;
    if (demand->spread == STRAYS || miss == RAN_DRY)
        demand->spread = TOGETHER;
    return wanted;
}
