/* Start-up and exit. The pool goes on working after exit, since other threads may still use it. */
#ifndef MTP_PROCESS_H
#define MTP_PROCESS_H

#include "../cache/cache.h"
#include "../observe/background.h"

/* A short cut past the router: larger sizes need only malloc and a count. It is MTPOOL_MAX_BYTES,
 * or SIZE_MAX while any setting asks for more than that. Atomic. */
EXTERN size_t mtp_only_malloc_above;
/* Works that out afresh, after a setting has changed. */
void mtp_process_note_settings();

EXTERN struct lock mtp_start_lock;

/* Reads the environment, unless that is done. The first call may come before any constructor. */
void mtp_process_read_settings();
/* Changes a setting that the first allocation fixes, unless it is too late. */
bool mtp_process_configure(mtpool_option option, size_t value);
bool mtp_process_has_started();
/* Sets the pool up, unless that is done, and gives this thread a cache if it can have one. */
struct cache *mtp_process_join();

/* This thread's cache, for an allocation or a free; NULL if it cannot have one. */
ALWAYS_INLINE struct cache *enter_library()
{
    struct cache *cache = mtp_my_cache;
    return likely(cache) ? cache : mtp_process_join();
}

/* The same for a free, which at first makes do without one. */
struct cache *mtp_process_join_to_free();

ALWAYS_INLINE struct cache *enter_to_free()
{
    struct cache *cache = mtp_my_cache;
    return likely(cache) ? cache : mtp_process_join_to_free();
}

/* For the end of an allocation that has missed its list. */
ALWAYS_INLINE void keep_background_running(const void *caller)
{
    if (unlikely(may_want_background()) && mtp_my_cache)
        mtp_background_start(caller);
}

#endif
