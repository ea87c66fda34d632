#include "oom.h"

#include "chunk.h"
#include "meta.h"
#include "reclaim.h"
#include "registry.h"

#include <errno.h>
#include <unwind.h>

/* The most by which either level rounds a request up. */
#define ROUNDING (4 * KIB)

static mtpool_oom_handler handler;
static size_t handler_calls, failures;
static THREAD_LOCAL bool in_handler;

mtpool_oom_handler mtpool_set_oom_handler(mtpool_oom_handler new_handler)
{
    return __atomic_exchange_n(&handler, new_handler, __ATOMIC_ACQ_REL);
}

/* The unwinder calls this for call_handler's frame when a handler throws, or its thread is
 * cancelled. The cleanup attribute would do the same, at the price of a dependency on libgcc_s. */
_Unwind_Reason_Code mtp_oom_personality(int version, int actions);
__attribute__((used)) _Unwind_Reason_Code mtp_oom_personality(int version, int actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        in_handler = false;
    return _URC_CONTINUE_UNWIND;
}

NOINLINE static bool call_handler(mtpool_oom_handler call, size_t size)
{
    __asm__(".cfi_personality 0x1b, mtp_oom_personality"); /* 0x1b: a 32-bit relative address */
    in_handler = true;
    bool again = call(size);
    in_handler = false;
    return again;
}

/* Each step costs more than the last, so the request is tried after each. */
static void *scavenge(void *(*attempt)(void *request), void *request, size_t size)
{
    empty_my_cache();
    void *block = attempt(request);
    if (block)
        return block;
    mtp_reclaim_all();
    if ((block = attempt(request)))
        return block;
    if (mtp_limit_room() < size + ROUNDING)
        return NULL; /* the limit counts no free pages, so giving them up would not help */
    mtp_shard_release_all();
    mtp_chunk_unmap_vacant();
    mtp_meta_unmap_unused();
    return attempt(request);
}

void *mtp_oom_retry(void *(*attempt)(void *request), void *request, size_t size,
                    enum patience patience)
{
    for (bool again = patience == WITH_HANDLER && !in_handler;;) {
        void *block = scavenge(attempt, request, size);
        if (block)
            return block;
        mtpool_oom_handler call = __atomic_load_n(&handler, __ATOMIC_ACQUIRE);
        if (mtp_limit_excludes(size) || !again || !call)
            return mtp_oom_fail();
        __atomic_fetch_add(&handler_calls, 1, __ATOMIC_RELAXED);
        TRACE("handler size=%zu", size);
        again = call_handler(call, size);
    }
}

void *mtp_oom_fail(void)
{
    __atomic_fetch_add(&failures, 1, __ATOMIC_RELAXED);
    errno = ENOMEM;
    return NULL;
}

void mtp_oom_add_stats(mtpool_stats *stats)
{
    stats->oom_calls = PEEK(handler_calls);
    stats->failures = PEEK(failures);
}
