#include "inside.h"

#include "../../lib/base/gate.h"
#include "../../lib/pool/shard.h"

size_t shard_of(const void *block)
{
    return span_of(block)->shard;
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
