/* Start-up, fork and exit. The pool is never torn down: other threads may still be using it. */
#ifndef MTP_PROCESS_H
#define MTP_PROCESS_H

#include "registry.h"

/* Reads the environment, unless that is done. The first call may come before any constructor. */
void mtp_process_read_settings(void);
/* The same; then fixes the settings that shape the pool, and sets it up. */
void mtp_process_start(void);
/* Changes one of those settings, unless it is too late. */
bool mtp_process_configure(mtpool_option option, size_t value);

/* This thread's cache, for an allocation or a free; NULL if it cannot have one. */
ALWAYS_INLINE struct cache *enter_library(void)
{
    struct cache *cache = my_cache();
    if (likely(cache))
        return cache;
    mtp_process_start();
    return mtp_registry_join();
}

#endif
