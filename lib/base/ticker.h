/* What the rest of the library knows of the background thread: whether it runs, and how to wake it.
 *
 * The thread works in ticks. It sleeps with no timer only after a whole tick in which nobody has
 * noted any work. A call notes its work last, so either the thread sees that work before it sleeps,
 * or the call sees that the thread is asleep. */
#ifndef MTP_TICKER_H
#define MTP_TICKER_H

#include "base.h"

/* From TICKER_BUSY up, noting work has nothing to add. */
enum ticker { TICKER_OFF, TICKER_ASLEEP, TICKER_QUIET, TICKER_BUSY, TICKER_CALLED };

EXTERN int mtp_ticker; /* atomic */

static inline bool ticker_is_on()
{
    return PEEK(mtp_ticker) != TICKER_OFF;
}

/* Raises the state to this one, unless the thread is off. */
void mtp_ticker_raise(enum ticker state);

/* For work that can wait for the next tick. */
static inline void ticker_note_work()
{
    int state = PEEK(mtp_ticker);
    if (unlikely(state == TICKER_ASLEEP || state == TICKER_QUIET))
        mtp_ticker_raise(TICKER_BUSY);
}

/* For work that cannot wait: wakes the thread now. */
static inline void ticker_call()
{
    mtp_ticker_raise(TICKER_CALLED);
}

/* ---- For the thread, and whoever starts it ---- */

void mtp_ticker_switch(bool on);
/* Waits until this time, or for a call. Returns whether there was a call. */
bool mtp_ticker_wait_until(uint64_t milliseconds);
/* Starts a tick, and says whether any work was noted in the last. */
bool mtp_ticker_begin_tick();
/* Sleeps until there is work, unless some has been noted in this tick. */
void mtp_ticker_sleep();

#endif
