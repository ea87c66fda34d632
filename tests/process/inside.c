#include "inside.h"

#include "../../lib/base/gate.h"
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

size_t sleeps_so_far(void)
{
    return PEEK(mtp_sleeps);
}
