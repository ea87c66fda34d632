#include "batch.h"

/* A batch doubles after this many misses within a period. Fewer would leave long lists with a
 * thread that works once and then parks; and misses that are further apart cost next to nothing. */
#define MISSES_TO_GROW 8
#define PERIOD_MS 16
#define STREAMING_MISSES 16
#define SMALLEST_BATCH 2
/* A list of scattered blocks shrinks no faster than its short flushes empty it. */
#define STEP_DOWN 16

/* A batch within both caps. */
struct cap {
    size_t blocks, bytes;
};

/* SGI's 20. An object pool has just one list, and is often short-lived. */
static const struct cap first = {20, 8 * KIB}, first_of_objpool = {64, 8 * KIB};
/* Enough to make the cost of a miss vanish, in an array of one page. More would only lengthen the
 * pause of one call. */
static const struct cap streaming = {248, 32 * KIB};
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

    size_t wanted = batch;
    if (demand->spread == STRAYS) {
        wanted = max_size(batch / 2, SMALLEST_BATCH);
    } else {
        size_t most = blocks_within(swung                         ? swinging
                                    : demand->spread == SCATTERED ? scattered
                                                                  : streaming,
                                    block_size);
        if (demand->misses == MISSES_TO_GROW && batch < most)
            wanted = min_size(2 * batch, most);
        else if (mtp_batch_is_streaming(demand) && batch > most)
            wanted = demand->spread == SCATTERED ? max_size(excess(batch, STEP_DOWN), most) : most;
    }
    if (wanted != batch || demand->spread == STRAYS)
        demand->misses = 0;
    if (demand->spread == STRAYS || miss == RAN_DRY)
        demand->spread = TOGETHER;
    return wanted;
}
