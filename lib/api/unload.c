#include "unload.h"

#include "../base/dropin.h"
#include "../base/os.h"
#include "../cache/reclaim.h"
#include "../cache/registry.h"
#include "../objpool/roll.h"
#include "../observe/census.h"
#include "../pool/mend.h"
#include "../pool/surplus.h"

#include <link.h>
#include <sys/auxv.h>

/* The linker's names for parts of the object that this copy is in. */
extern __attribute__((weak, visibility("hidden"))) const ElfW(Ehdr) __ehdr_start;
extern __attribute__((weak)) ElfW(Dyn) _DYNAMIC[]; /* NOLINT(readability-redundant-declaration) */

/* About a second. A signal handler may call exit from inside one of the handlers that it awaits. */
constexpr int MOST_NAPS = 10000;

static int handlers_running; /* atomic */

static bool may_be_unloaded()
{
    if (!_DYNAMIC || !&__ehdr_start ||
        (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff == getauxval(AT_PHDR))
        return false;
    for (const ElfW(Dyn) *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NODELETE)
            return false;
    return true;
}

void mtp_unload_hold_off()
{
    __atomic_fetch_add(&handlers_running, 1, __ATOMIC_SEQ_CST);
}

void mtp_unload_let_go_on()
{
    __atomic_fetch_sub(&handlers_running, 1, __ATOMIC_SEQ_CST);
}

void mtp_unload_forget_other_threads()
{
    POKE(handlers_running, 0);
}

void mtp_unload_await_handlers()
{
    for (int naps = may_be_unloaded() ? MOST_NAPS : 0;
         naps > 0 && __atomic_load_n(&handlers_running, __ATOMIC_SEQ_CST) > 0; naps--)
        mtp_os_nap();
}

/* A living thread's cache has to stay, since libc keeps a pointer to the mutex in it. */
static bool are_records_in_use()
{
    return PEEK(mtp_totals.committed) > 0 || mtp_registry_thread_count() > 0 ||
           !mtp_roll_is_empty();
}

static void unmap_records()
{
    mtp_registry_mend();
    mtp_pagemap_unmap_all();
    mtp_pool_mend();
    mtp_meta_unmap_all();
}

void mtp_unload_give_back()
{
    if (is_under_dropin() || mtp_gate_is_entered() || !may_be_unloaded())
        return;
    struct census census;
    mtp_census_take(&census);
    if (census.total.live_bytes > 0)
        return;
    mtp_registry_leave(mtp_my_cache);
    mtp_gate_enter_alone();
    mtp_reclaim_all(mtp_my_cache);
    mtp_surplus_release_all();
    if (!are_records_in_use())
        unmap_records();
    mtp_gate_leave_alone();
}
