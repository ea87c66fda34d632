#include "block.h"

#include "../base/gate.h"
#include "reclaim.h"

/* With the gate closed, no block moves between a cache and the pool during the search. */
void mtp_block_check_live(const struct bucket *bucket, const void *block)
{
    mtp_gate_leave_alone();
    mtp_gate_enter_alone();
    bool is_free = mtp_reclaim_finds(bucket, block) || mtp_pool_holds(bucket, block);
    mtp_gate_leave_alone();
    if (is_free)
        mtp_abort_misuse(DOUBLE_FREE, block);
    POKE(mtp_marks_go_stale, true);
}
