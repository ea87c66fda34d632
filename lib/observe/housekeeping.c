#include "housekeeping.h"

#include "../base/gate.h"
#include "../base/ticker.h"
#include "../cache/reclaim.h"
#include "../objpool/lanes.h"
#include "../pages/huge.h"
#include "../pool/surplus.h"

/* Steps are short, since no thread can start or exit while caches are being taken. */
constexpr size_t CACHES_PER_STEP = 16;
/* And no thread can map memory while the system releases pages. */
constexpr size_t BYTES_PER_STEP = 4 * MIB;

void mtp_housekeeping_page_in()
{
    for (bool has_worked = true; has_worked;) {
        mtp_gate_enter();
        if ((has_worked = mtp_huge_page_in_ahead()))
            mtp_surplus_after_growth();
        mtp_gate_leave();
    }
}

static void take_idle_caches()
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

static bool has_pages_over_floor()
{
    mtp_gate_enter();
    mtp_surplus_count();
    mtp_gate_leave();
    return mtp_retain_over_floor() > 0;
}

/* If a caller has moved the hand on since the last tick, what is old now was freed only since. */
static void release_old_pages(size_t hand, bool (*should_stop)())
{
    if (hand / STOPS_PER_LAP != current_lap())
        return;
    for (bool has_more = true; has_more && !should_stop() && has_pages_over_floor();) {
        /* The total lags behind, so it is counted afresh once it says that enough has gone. */
        for (size_t bytes; has_more && !should_stop() && (bytes = mtp_retain_over_floor()) > 0;) {
            mtp_gate_enter();
            has_more = mtp_surplus_step(&hand, min_size(bytes, BYTES_PER_STEP));
            mtp_gate_leave();
            if (mtp_ticker_wait_until(0))
                mtp_housekeeping_page_in();
        }
    }
}

bool mtp_housekeeping_tick(bool (*should_stop)())
{
    static size_t lap_start;
    bool was_busy = mtp_ticker_begin_tick();
    mtp_retain_survey_system();
    mtp_housekeeping_page_in(); /* a child inherits requests, but not the wake-up */
    release_old_pages(lap_start, should_stop);
    take_idle_caches();
    lap_start = mtp_surplus_start_lap();
    return has_pages_over_floor() || was_busy;
}
