/* Running out, on either level, at the limit or the system's: the one retry loop. */
#ifndef MTP_OOM_H
#define MTP_OOM_H

#include "base.h"

enum patience { WITH_HANDLER, WITHOUT_HANDLER };

/* No address space has room for this much. */
static inline bool is_impossible(size_t bytes)
{
    return bytes >= (sizeof(size_t) == 8 ? SIZE_MAX >> 17 : SIZE_MAX >> 1);
}

/* For a request of `size` bytes whose first attempt failed. Returns what an attempt returned, or
 * NULL with ENOMEM. No lock may be held. */
void *mtp_oom_retry(void *(*attempt)(void *request), void *request, size_t size,
                    enum patience patience);
/* Returns NULL with ENOMEM. */
void *mtp_oom_fail(void);

void mtp_oom_add_stats(mtpool_stats *stats);

#endif
