/* Running out, on either level, at the limit or the system's: the one retry loop. */
#ifndef MTP_OOM_H
#define MTP_OOM_H

#include "../base/base.h"

enum oom_mode { WITH_HANDLER, WITHOUT_HANDLER };

/* No address space has room for this much. */
static inline bool is_impossible(size_t bytes)
{
    return bytes >= (sizeof(size_t) == 8 ? SIZE_MAX >> 17 : SIZE_MAX >> 1);
}

/* Tries a job, and leaves the result in it. False if that was for want of memory. */
typedef bool attempt_function(void *job);

/* For a job that needs `size` bytes, and whose first attempt failed. If the last one fails too, it
 * sets errno. From outside the gate. */
void mtp_oom_retry(attempt_function *attempt, void *job, size_t size, enum oom_mode mode);
/* Returns NULL with ENOMEM. */
void *mtp_oom_fail();

#endif
