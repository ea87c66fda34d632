/* The optional thread, for what only a clock can do: it gives back what has lain idle, and writes
 * the reports. All calls are from outside the gate. */
#ifndef MTP_BACKGROUND_H
#define MTP_BACKGROUND_H

#include "../base/settings.h"

static inline bool wants_background(void)
{
    return unlikely(setting(MTPOOL_OPT_BACKGROUND) | setting(MTPOOL_OPT_REPORT_SECONDS));
}

/* Starts it, unless it is running or has failed to start. It ends when it is no longer wanted, and
 * also when no thread has a cache, so that it does not keep a process alive whose own threads have
 * all exited. */
void mtp_background_start(void);
/* For good, and waits for it. */
void mtp_background_stop(void);
/* In a forked child. */
void mtp_background_forget(void);

#endif
