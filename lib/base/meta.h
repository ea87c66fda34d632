/* Memory for the allocator's own records, mapped apart from the program's blocks so that no stray
 * write to a block can reach them. */
#ifndef MTP_META_H
#define MTP_META_H

#include "base.h"

/* Sizes round up to a power of two. A record is aligned to its size, up to this much. */
constexpr size_t META_PAGE = 4 * KIB;

/* Not cleared; or NULL. */
void *mtp_meta_alloc(size_t shard, size_t bytes);
void mtp_meta_free(void *record, size_t bytes);

/* In a forked child: abandons slabs that another thread was changing. Their records stay valid. */
void mtp_meta_mend();
/* For when no record is in use. */
void mtp_meta_unmap_all();

#endif
