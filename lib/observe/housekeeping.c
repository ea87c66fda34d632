#include "housekeeping.h"

#include "../base/gate.h"
#include "../base/ticker.h"
#include "../cache/reclaim.h"
#include "../objpool/lanes.h"
#include "../pages/huge.h"
#include "../pool/surplus.h"

/* Threads cannot start or exit meanwhile. */
#define CACHES_PER_STEP 16

void mtp_housekeeping_page_in(void)
{
    for (bool has_worked = true; has_worked;) {
        mtp_gate_enter();
        if ((has_worked = mtp_huge_page_in_ahead()))
            mtp_surplus_after_growth();
        mtp_gate_leave();
    }
}

static void take_idle_caches(void)
{
    mtp_gate_enter();
    mtp_lanes_empty_all();
    size_t left = mtp_reclaim_begin_round();
    mtp_gate_leave();
    for (; left > 0; left = excess(left, CACHES_PER_STEP)) {
        mtp_gate_enter();
        mtp_reclaim_idle(min_size(left, CACHES_PER_STEP));
        mtp_gate_leave();
    }
}

static bool has_pages_over_floor(void)
{
    mtp_gate_enter();
    mtp_surplus_count();
    mtp_gate_leave();
    return mtp_retain_over_floor() > 0;
}

static void release_old_pages(bool (*should_stop)(void))
{
    size_t hand = current_lap() * STOPS_PER_LAP;
    for (bool has_more = true; has_more && !should_stop() && has_pages_over_floor();) {
        /* The total lags behind, so it is counted afresh once it says that enough has gone. */
        for (size_t bytes; has_more && !should_stop() && (bytes = mtp_retain_over_floor()) > 0;) {
            mtp_gate_enter();
            has_more = mtp_surplus_step(&hand, min_size(bytes, FRAME_BYTES));
            mtp_gate_leave();
            if (mtp_ticker_wait_until(0))
                mtp_housekeeping_page_in();
        }
    }
}

bool mtp_housekeeping_tick(bool (*should_stop)(void))
{
    bool was_busy = mtp_ticker_begin_tick();
    release_old_pages(should_stop);
    take_idle_caches();
    mtp_surplus_start_lap();
    return has_pages_over_floor() || was_busy;
}
