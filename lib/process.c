#include "process.h"

#include "chunk.h"
#include "debug.h"
#include "lanes.h"
#include "meta.h"
#include "os.h"
#include "stats.h"

/* The earliest that programs may use, and so the last to be undone. */
#define PRIORITY 101

static struct lock start_lock = LOCK_INIT(RANK_START);
static bool started;

static void read_settings(void)
{
    mtp_settings_read(mtp_os_environment());
}

void mtp_process_read_settings(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
}

void mtp_process_start(void)
{
    if (likely(__atomic_load_n(&started, __ATOMIC_ACQUIRE)))
        return;
    mtp_process_read_settings();
    mtp_lock(&start_lock);
    if (!started) {
        mtp_meta_start();
        mtp_pagemap_start();
        mtp_shard_start();
        mtp_pool_start();
        mtp_cache_start();
        mtp_registry_start();
        __atomic_store_n(&started, true, __ATOMIC_RELEASE);
    }
    mtp_unlock(&start_lock);
}

bool mtp_process_configure(mtpool_option option, size_t value)
{
    mtp_lock(&start_lock);
    bool in_time = !started;
    if (in_time)
        mtp_settings_set(option, value);
    mtp_unlock(&start_lock);
    return in_time;
}

/* ---- Fork ---- */

/* Another fork handler may start the pool, and so make shards that were never locked. */
static bool shards_are_locked;

static void before_fork(void)
{
    mtp_lock_for_fork(&start_lock, true);
    mtp_registry_lock_for_fork(true);
    mtp_lanes_lock_for_fork(true);
    shards_are_locked = started;
    mtp_shard_lock_for_fork(true);
    mtp_chunk_lock_for_fork(true);
    mtp_meta_lock_for_fork(true);
    mtp_forking = true;
}

static void after_fork(void)
{
    mtp_forking = false;
    mtp_meta_lock_for_fork(false);
    mtp_chunk_lock_for_fork(false);
    if (shards_are_locked)
        mtp_shard_lock_for_fork(false);
    mtp_lanes_lock_for_fork(false);
    mtp_registry_lock_for_fork(false);
    mtp_lock_for_fork(&start_lock, false);
}

static void after_fork_in_child(void)
{
    mtp_registry_orphan_others();
    after_fork();
}

/* ---- Load and exit ---- */

void mtpool_load_v1(void)
{
    static bool loaded;
    if (loaded)
        return;
    loaded = true;
    /* Before the program can change its environment, or has threads to race with. */
    mtp_process_read_settings();
    beneath();
    /* The first fence takes many milliseconds, unless the process has just one thread. */
    mtp_os_fence_threads();
    /* Not on first use: under the drop-in, that may be a malloc inside pthread_atfork. */
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

__attribute__((constructor(PRIORITY))) static void on_load(void)
{
    mtpool_load_v1();
}

__attribute__((destructor(PRIORITY))) static void on_unload(void)
{
    mtp_registry_stop();
    if (setting(MTPOOL_OPT_DEBUG)) {
        mtp_debug_finish();
        mtp_stats_print_leaks();
    }
    if (setting(MTPOOL_OPT_STATS))
        mtp_stats_print((mtpool_format)setting(MTPOOL_OPT_STATS));
}
