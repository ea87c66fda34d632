/* Learning that a thread exits. The two watch calls may call calloc, perhaps the drop-in's. */
#ifndef MTP_THREAD_EXIT_H
#define MTP_THREAD_EXIT_H

#include "../base/base.h"

/* Where that cannot be done, the thread is found dead later: see cache/alive.h. */
void mtp_thread_exit_watch();
/* The same, for the thread that loads the library or that has forked: see observe/background.h. */
void mtp_thread_exit_watch_founder();
/* A static library in a plugin may be unmapped, so after this no thread's exit calls it. */
void mtp_thread_exit_stop();

#endif
