#include "surplus.h"

#include "../base/ticker.h"
#include "../pages/heap.h"
#include "../pages/huge.h"
#include "../pages/mapping.h"
#include "../pages/release.h"
#include "spares.h"
#include "sweep.h"

/* The hand stops at every shard for each of these in turn, from the cheapest to the dearest. */
static size_t (*const stages[])(size_t shard, size_t hand, size_t bytes) = {
    mtp_spares_release, mtp_release_frames, mtp_mapping_release, mtp_release_units, mtp_sweep_span,
};
static_assert(COUNT_OF(stages) * MAX_SHARDS <= STOPS_PER_LAP, "a stop for each");

static size_t release_at(size_t hand, size_t bytes)
{
    return stages[hand % STOPS_PER_LAP / MAX_SHARDS](hand % MAX_SHARDS, hand, bytes);
}

static size_t next_stop(size_t hand)
{
    if (hand % MAX_SHARDS + 1 < mtp_shard_count())
        return hand + 1;
    bool is_last_stage = hand % STOPS_PER_LAP / MAX_SHARDS + 1 == COUNT_OF(stages);
    return round_up(hand + 1, is_last_stage ? STOPS_PER_LAP : MAX_SHARDS);
}

/* False if another thread has moved it first. */
static bool move_hand(size_t from, size_t to)
{
    return __atomic_compare_exchange_n(&mtp_hand, &from, to, false, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED);
}

/* The hand stays where the last call left it, so no call has to visit every shard. What was young
 * at first is old by the end of the next lap. Returns the bytes that it has not found. */
NOINLINE static size_t release_oldest(size_t bytes)
{
    for (size_t first_lap = current_lap(); bytes > 0 && current_lap() - first_lap < 2;) {
        size_t hand = PEEK(mtp_hand), offered = release_at(hand, bytes);
        if (offered == 0)
            move_hand(hand, next_stop(hand));
        bytes = excess(bytes, offered);
    }
    return bytes;
}

void mtp_surplus_after_return()
{
    size_t bytes = mtp_retain_over_allowance();
    if (unlikely(bytes > 0))
        release_oldest(bytes);
    ticker_note_work();
}

NOINLINE void mtp_surplus_after_growth()
{
    /* What other threads commit meanwhile is theirs to make up for, and must not raise the peak. */
    size_t committed = PEEK(mtp_totals.committed), bytes = mtp_retain_over_peak(committed);
    mtp_retain_note_peak(committed - bytes + release_oldest(bytes));
    mtp_surplus_after_return(); /* the rest of a new huge page is kept */
}

size_t mtp_surplus_count()
{
    size_t bytes = 0;
    for (size_t number = 0; number < mtp_shard_count(); number++) {
        struct shard *shard = mtp_shards[number];
        shard_lock(number);
        mtp_retain_publish(&shard->in_use, &mtp_totals.in_use);
        mtp_retain_publish(&shard->stock.kept, &mtp_totals.kept);
        bytes += shard->stock.kept.bytes;
        shard_unlock(number);
        bytes += mtp_pages_publish(number);
    }
    return bytes;
}

bool mtp_surplus_step(size_t *hand, size_t bytes)
{
    while (release_at(*hand, bytes) == 0)
        if ((*hand = next_stop(*hand)) % STOPS_PER_LAP == 0)
            return false;
    return true;
}

size_t mtp_surplus_start_lap()
{
    size_t hand;
    do
        hand = PEEK(mtp_hand);
    while (!move_hand(hand, round_up(hand + 1, STOPS_PER_LAP)));
    return round_up(hand + 1, STOPS_PER_LAP);
}

void mtp_surplus_release_all()
{
    mtp_retain_reset();
    for (size_t hand = mtp_surplus_start_lap(); mtp_surplus_step(&hand, SIZE_MAX);)
        continue;
    mtp_surplus_count();
    mtp_huge_forget_full();
    for (size_t shard = 0; shard < mtp_shard_count(); shard++)
        mtp_huge_split_again(shard);
}
