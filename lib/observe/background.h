/* The background thread: when it starts, and when it ends. All calls are from outside the gate.
 *
 * It must never keep a process alive. The *founder* is the thread that loaded the library, or that
 * forked, and its exit is always seen. While it lives, so does the process. After that, the
 * background thread ends as soon as no thread has a cache. */
#ifndef MTP_BACKGROUND_H
#define MTP_BACKGROUND_H

#include "../base/ticker.h"
#include "../pages/retain.h"

/* Under `auto`, a smaller heap is not worth a thread. */
constexpr size_t LEAST_HEAP_FOR_BACKGROUND = 16 * MIB;

/* Whether a setting asks for it in any process. */
static inline bool is_background_demanded()
{
    return setting(MTPOOL_OPT_BACKGROUND) == 1 || setting(MTPOOL_OPT_REPORT_SECONDS) != 0;
}

/* A quick test of whether mtp_background_start is worth calling. */
static inline bool may_want_background()
{
    return !ticker_is_on() &&
           (PEEK(mtp_totals.committed) >= LEAST_HEAP_FOR_BACKGROUND || is_background_demanded());
}

/* Starts it if it is wanted, unless it is running or has failed to start. Not from a free, which
 * libc makes under a lock that starting a thread takes. `caller` is the allocation's. */
void mtp_background_start(const void *caller);
/* After a change of its settings. */
void mtp_background_reconsider();

void mtp_background_note_founder();
void mtp_background_note_new_thread();
/* For a thread that is exiting, and has given up its cache. */
void mtp_background_note_exit();

/* Ends it for good, and waits for that. */
void mtp_background_stop();
/* In a forked child. */
void mtp_background_forget();

#endif
