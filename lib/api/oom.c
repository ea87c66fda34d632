#include "oom.h"

#include "../cache/reclaim.h"
#include "../objpool/lanes.h"
#include "../observe/census.h"
#include "../pool/surplus.h"

#include <errno.h>
#include <unwind.h>

static mtpool_oom_handler handler;
static THREAD_LOCAL bool in_handler;

mtpool_oom_handler mtpool_set_oom_handler(mtpool_oom_handler new_handler)
{
    return __atomic_exchange_n(&handler, new_handler, __ATOMIC_ACQ_REL);
}

/* The unwinder calls this for call_handler's frame when a handler throws, or its thread is
 * cancelled. The cleanup attribute would do the same, at the price of a dependency on libgcc_s. */
_Unwind_Reason_Code mtp_oom_personality(int version, int actions);
__attribute__((used)) _Unwind_Reason_Code mtp_oom_personality(int, int actions)
{
    if (actions & _UA_CLEANUP_PHASE)
        in_handler = false;
    return _URC_CONTINUE_UNWIND;
}

NOINLINE static bool call_handler(mtpool_oom_handler call, size_t size)
{
#ifdef __GCC_HAVE_DWARF2_CFI_ASM /* without unwind tables, nothing can be thrown through here */
    __asm__(".cfi_personality 0x1b, mtp_oom_personality"); /* 0x1b: a 32-bit relative address */
#endif
    in_handler = true;
    bool again = call(size);
    in_handler = false;
    return again;
}

static void empty_caches()
{
    mtp_lanes_empty_all();
    mtp_reclaim_holders(mtp_my_cache);
}

static void give_up_pages()
{
    empty_caches();
    mtp_surplus_release_all();
}

/* The gate stays closed, so that no other thread takes what has just been freed. A job that needs
 * malloc opens it, once its bytes are counted. */
static bool attempt_alone(void (*make_room)(), attempt_function *attempt, void *job)
{
    struct client *client = client_of(mtp_my_cache);
    mtp_gate_enter_alone();
    make_room();
    if (client)
        client->is_alone = true;
    bool is_done = attempt(job);
    if (client)
        client->is_alone = false;
    mtp_gate_leave_alone();
    return is_done;
}

/* Each step costs more than the last, so the job is tried after each. MTPOOL_LIMIT counts no free
 * pages, so giving them up helps only if something else refused. */
static bool scavenge(attempt_function *attempt, void *job, size_t size)
{
    mtp_cache_empty(mtp_my_cache);
    return attempt(job) || attempt_alone(empty_caches, attempt, job) ||
           (mtp_limit_room() >= size + size / 4 + CACHE_LINE &&
            attempt_alone(give_up_pages, attempt, job));
}

void mtp_oom_retry(attempt_function *attempt, void *job, size_t size, enum oom_mode mode)
{
    for (bool again = mode == WITH_HANDLER && !in_handler; !scavenge(attempt, job, size);) {
        mtpool_oom_handler call = __atomic_load_n(&handler, __ATOMIC_ACQUIRE);
        /* No handler can make room for a block that, once rounded up, exceeds the whole limit. */
        struct client *client = client_of(mtp_my_cache);
        size_t rounded = max_size(size, client ? client->refused_bytes : 0);
        client_note_refusal(client, 0);
        if (limit_is_below(rounded) || !again || !call) {
            mtp_oom_fail();
            return;
        }
        ATOMIC_ADD(mtp_shortages.handler_calls, 1);
        TRACE("handler size=%zu", size);
        again = call_handler(call, size);
    }
}

void *mtp_oom_fail()
{
    ATOMIC_ADD(mtp_shortages.failures, 1);
    errno = ENOMEM;
    return nullptr;
}
