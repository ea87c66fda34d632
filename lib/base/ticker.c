#include "ticker.h"

#include "os.h"

alignas(CACHE_LINE) int mtp_ticker;

static int ticker_state()
{
    return __atomic_load_n(&mtp_ticker, __ATOMIC_SEQ_CST);
}

static bool change_ticker(int from, int to)
{
    return __atomic_compare_exchange_n(&mtp_ticker, &from, to, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

COLD void mtp_ticker_raise(enum ticker state)
{
    int before;
    do {
        before = ticker_state();
        if (before == TICKER_OFF || before >= (int)state)
            return;
    } while (!change_ticker(before, (int)state));
    if (before == TICKER_ASLEEP || state == TICKER_CALLED)
        mtp_os_wake_all(&mtp_ticker);
}

void mtp_ticker_switch(bool on)
{
    __atomic_store_n(&mtp_ticker, on ? TICKER_BUSY : TICKER_OFF, __ATOMIC_SEQ_CST);
}

bool mtp_ticker_wait_until(uint64_t milliseconds)
{
    for (uint64_t now; !change_ticker(TICKER_CALLED, TICKER_BUSY);) {
        int state = ticker_state();
        if ((now = mtp_os_milliseconds()) >= milliseconds)
            return false;
        if (state != TICKER_CALLED)
            mtp_os_wait(&mtp_ticker, state, (long)(milliseconds - now) * 1000);
    }
    return true;
}

bool mtp_ticker_begin_tick()
{
    return change_ticker(TICKER_BUSY, TICKER_QUIET) || ticker_state() != TICKER_QUIET;
}

void mtp_ticker_sleep()
{
    change_ticker(TICKER_QUIET, TICKER_ASLEEP);
    while (ticker_state() == TICKER_ASLEEP)
        mtp_os_wait(&mtp_ticker, TICKER_ASLEEP, FOREVER);
}
