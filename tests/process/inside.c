#include "inside.h"

#include "../../lib/base/gate.h"
#include "../../lib/pages/zone.h"
#include "../../lib/pool/shard.h"

size_t shard_of(const void *block)
{
    return span_of(block)->shard;
}

bool is_in_window(const void *block)
{
    struct mtpool_front front;
    mtp_pagemap_show_window(&front);
    return front.window_start != 0 && mtpool_inline_list_of(&front, block) != 0;
}

void hold_shard(size_t shard)
{
    mtp_gate_enter();
    shard_lock(shard);
}

void let_go_of_shard(size_t shard)
{
    shard_unlock(shard);
    mtp_gate_leave();
}

bool is_shard_held(size_t shard)
{
    pthread_mutex_t *mutex = &mtp_shards[shard]->lock.mutex;
    return pthread_mutex_trylock(mutex) != 0 || pthread_mutex_unlock(mutex) != 0;
}

void hold_zone(size_t shard, bool hold)
{
    (hold ? pthread_mutex_lock : pthread_mutex_unlock)(&mtp_zones[shard].lock.mutex);
}

void hold_other_shards(bool hold)
{
    for (size_t shard = 1; shard < mtp_shard_count(); shard++) {
        (hold ? pthread_mutex_lock : pthread_mutex_unlock)(&mtp_shards[shard]->lock.mutex);
        hold_zone(shard, hold);
    }
}

size_t shared_totals()
{
    return PEEK(mtp_totals.in_use) + 3 * PEEK(mtp_totals.kept) + 5 * PEEK(mtp_totals.committed);
}

size_t sleeps_so_far()
{
    return PEEK(mtp_sleeps);
}
