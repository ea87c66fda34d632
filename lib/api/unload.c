#include "unload.h"

#include "../base/dropin.h"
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

static bool may_be_unloaded(void)
{
    if (!_DYNAMIC || !&__ehdr_start ||
        (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff == getauxval(AT_PHDR))
        return false;
    for (const ElfW(Dyn) *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NODELETE)
            return false;
    return true;
}

/* A living thread's cache has to stay, since libc keeps a pointer to the mutex in it. */
static bool are_records_in_use(void)
{
    return PEEK(mtp_totals.committed) > 0 || mtp_registry_thread_count() > 0 ||
           !mtp_roll_is_empty();
}

static void unmap_records(void)
{
    mtp_registry_mend();
    mtp_pagemap_unmap_all();
    mtp_pool_mend();
    mtp_meta_unmap_all();
}

void mtp_unload_give_back(void)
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
