/* Runs that are mappings of their own: huge blocks, and whatever is needed during a fork. No call
 * takes a lock. */
#ifndef MTP_MAPPING_H
#define MTP_MAPPING_H

#include "pagemap.h"

/* Zeroed; or NULL. */
struct run *mtp_mapping_take(size_t bytes, size_t alignment);
void mtp_mapping_give(struct run *run);
/* The run, perhaps at another address; or NULL, and the old one is whole. */
struct run *mtp_mapping_resize(struct run *run, size_t bytes);

#endif
