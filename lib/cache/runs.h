/* One large block, out or in: by way of the thread's shelf if it can. From outside the gate, or by
 * the thread that has closed it. `cache` is the caller's, and may be NULL. */
#ifndef MTP_RUNS_H
#define MTP_RUNS_H

#include "cache.h"

/* NULL at a limit, or when the system has no more. */
void *mtp_run_take(struct cache *cache, const struct request *request);
/* The block must have passed its check. */
void mtp_run_give(struct cache *cache, struct run *run);
/* The block at its new size, if that takes no copying; otherwise NULL. */
void *mtp_run_resize(struct cache *cache, struct run *run, size_t size);

#endif
