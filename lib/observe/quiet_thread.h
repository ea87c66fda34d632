/* Starting a thread that the program does not notice. */
#ifndef MTP_QUIET_THREAD_H
#define MTP_QUIET_THREAD_H

#include "../base/base.h"

#include <pthread.h>

/* At load: notes the process's CPUs, before any thread has been pinned, and what is loaded. */
void mtp_quiet_thread_prepare();
/* Whether one may be started from an allocation that returns to this address. */
bool mtp_quiet_thread_may_start(const void *caller);
/* It has a small stack and no signals, and is scheduled as the process was at first, whatever this
 * thread is. Returns 0 or an errno value, and may allocate. */
int mtp_quiet_thread_start(pthread_t *thread, void *(*body)(void *));
/* For the new thread, first of all. */
void mtp_quiet_thread_settle_in();

#endif
