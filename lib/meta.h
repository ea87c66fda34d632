/* Memory for the allocator's own records, mapped apart from the program's blocks so that no stray
 * write to a block can reach them. */
#ifndef MTP_META_H
#define MTP_META_H

#include "base.h"

/* A record whose size is a multiple of this is aligned to it. */
#define META_PAGE (4 * KIB)

void mtp_meta_start(void);
/* Aligned to a cache line and not cleared; or NULL. */
void *mtp_meta_alloc(size_t bytes);
void mtp_meta_free(void *record, size_t bytes);
/* For the sake of the address space. */
void mtp_meta_unmap_unused(void);
void mtp_meta_lock_for_fork(bool take);

#endif
