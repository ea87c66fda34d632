/* The library's fork handlers. */
#ifndef MTP_FORK_H
#define MTP_FORK_H

/* Installs them, unless that is done. Not from the first call of the process: under the drop-in,
 * that may be a malloc inside pthread_atfork. */
void mtp_fork_watch();

#endif
