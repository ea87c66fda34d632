/* Allocation, for the entry points of this folder. */
#ifndef MTP_ALLOC_H
#define MTP_ALLOC_H

#include "oom.h"
#include "process.h"
#include "route.h"

/* One try at any request, with no scavenging and no sample. */
void *mtp_try_request(const struct request *request);
/* Any request at all, through the out-of-memory loop if need be. */
void *mtp_allocate(const struct request *request, enum oom_mode mode, const void *caller);
/* The same for a realloc. `block` may be NULL. */
void *mtp_reallocate(void *block, struct request request, const void *caller);

#endif
