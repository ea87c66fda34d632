#include "process.h"

#include "../base/os.h"
#include "../cache/registry.h"
#include "../objpool/lanes.h"
#include "../observe/profile.h"
#include "../observe/report.h"
#include "../observe/stats.h"
#include "../pool/bypass.h"
#include "route.h"

/* The earliest that programs may use, and so the last to be undone. */
#define PRIORITY 101

static struct lock start_lock;
static bool is_started;

size_t mtp_only_malloc_above = SIZE_MAX;

/* ---- Fork ---- */

static void after_fork(void)
{
    mtp_registry_after_fork();
    /* Not if this fork came from a signal handler, in the middle of another or of a call. */
    if (!gate_is_entered() && !mtp_registry_is_forking() && mtp_gate_try_enter()) {
        mtp_bypass_settle();
        mtp_gate_leave();
    }
}

static void after_fork_in_child(void)
{
    mtp_registry_orphan_others();
    mtp_lanes_forget_other_threads();
    mtp_stack_forget_other_threads();
    mtp_background_forget();
    after_fork();
}

/* Not at the first call: under the drop-in, that may be a malloc inside pthread_atfork. */
static void watch_for_forks(void)
{
    static bool is_watching;
    if (!PEEK(is_watching) && !__atomic_exchange_n(&is_watching, true, __ATOMIC_RELAXED))
        pthread_atfork(mtp_registry_before_fork, after_fork, after_fork_in_child);
}

/* ---- Start ---- */

static void read_environment(void)
{
    mtp_settings_read(mtp_os_environment());
}

void mtp_process_read_settings(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
}

void mtp_process_note_settings(void)
{
    bool is_plain = routes_to_first_level() && find_first_level() && lists_may_open() &&
                    !is_profiling() && !wants_background();
    POKE(mtp_only_malloc_above, is_plain ? setting(MTPOOL_OPT_MAX_BYTES) : SIZE_MAX);
}

static void lock_start(void)
{
    mtp_gate_enter();
    mtp_lock(&start_lock, RANK_START);
}

static void unlock_start(void)
{
    mtp_unlock(&start_lock, RANK_START);
    mtp_gate_leave();
}

bool mtp_process_configure(mtpool_option option, size_t value)
{
    lock_start();
    bool in_time = !is_started;
    if (in_time) {
        POKE(mtp_only_malloc_above, SIZE_MAX);
        mtp_settings_set(option, value);
    }
    unlock_start();
    mtp_process_note_settings();
    return in_time;
}

static void start_pool(void)
{
    mtp_process_read_settings();
    lock_start();
    if (!is_started) {
        mtp_pagemap_start();
        mtp_bucket_start();
        mtp_registry_start();
        __atomic_store_n(&is_started, true, __ATOMIC_RELEASE);
    }
    unlock_start();
}

bool mtp_process_has_started(void)
{
    return __atomic_load_n(&is_started, __ATOMIC_ACQUIRE);
}

struct cache *mtp_process_join(void)
{
    if (unlikely(!mtp_process_has_started()))
        start_pool();
    struct cache *cache = mtp_registry_join();
    /* Another library's constructor may have started threads before ours has run. */
    if (cache && mtp_registry_thread_count() > 1)
        watch_for_forks();
    return cache;
}

/* ---- Load and exit ---- */

__attribute__((constructor(PRIORITY))) static void on_load(void)
{
    /* Before the program can change its environment, or has threads to race with. */
    mtp_process_read_settings();
    mtp_process_note_settings();
    mtp_os_prepare_fence();
    watch_for_forks();
    if (is_profiling())
        mtp_stack_prepare();
    if (wants_background())
        mtp_background_start();
}

__attribute__((destructor(PRIORITY))) static void on_unload(void)
{
    mtp_background_stop();
    mtp_registry_stop();
    if (is_debugging()) {
        mtp_debug_finish();
        mtp_stats_say_leaks();
    }
    mtp_report_all();
}
