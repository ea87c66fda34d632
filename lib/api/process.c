#include "process.h"

#include "../base/os.h"
#include "../cache/registry.h"
#include "../objpool/lanes.h"
#include "../observe/profile.h"
#include "../observe/quiet_thread.h"
#include "../observe/report.h"
#include "../observe/stats.h"
#include "../pages/huge.h"
#include "../pool/bypass.h"
#include "route.h"

/* The earliest that programs may use, and so the last to be undone. */
#define PRIORITY 101

static struct lock start_lock;
static bool is_started;

size_t mtp_only_malloc_above = SIZE_MAX;

/* ---- The exit of a thread ---- */

static pthread_key_t exit_key;
static bool has_exit_key; /* atomic */

static void on_thread_exit(void *unused)
{
    (void)unused;
    /* glibc frees after a thread's last destructor, which leaves a value with the key. The next
     * thread on that stack inherits it, and may come here before its own first call. */
    if (mtp_my_cache)
        mtp_registry_leave();
    mtp_background_note_exit();
}

static void make_exit_key(void)
{
    POKE(has_exit_key, pthread_key_create(&exit_key, on_thread_exit) == 0);
}

/* It may call calloc, which may be the drop-in's. */
static bool watch_for_my_exit(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_exit_key);
    return PEEK(has_exit_key) && KEEPING_ERRNO(pthread_setspecific(exit_key, &exit_key)) == 0;
}

static void become_founder(void)
{
    if (watch_for_my_exit())
        mtp_background_note_founder();
}

/* ---- Fork ---- */

static void after_fork(void)
{
    mtp_huge_note_fork();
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
    become_founder();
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
                    !is_profiling() && !is_background_demanded();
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
    if (!cache)
        return NULL;
    watch_for_my_exit();
    mtp_background_note_new_thread();
    /* Another library's constructor may have started threads before ours has run. */
    if (mtp_registry_thread_count() > 1)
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
    become_founder();
    mtp_quiet_thread_prepare();
    mtp_background_start(NULL);
}

__attribute__((destructor(PRIORITY))) static void on_unload(void)
{
    mtp_background_stop();
    /* A static library in a plugin may be unmapped, so no thread's exit may call it again. */
    if (__atomic_exchange_n(&has_exit_key, false, __ATOMIC_RELAXED))
        pthread_key_delete(exit_key);
    if (is_debugging()) {
        mtp_debug_finish();
        mtp_stats_say_leaks();
    }
    mtp_report_all();
}
