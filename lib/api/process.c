#include "process.h"

#include "../base/gate.h"
#include "../base/os.h"
#include "../cache/registry.h"
#include "../observe/profile.h"
#include "../observe/quiet_thread.h"
#include "../observe/report.h"
#include "../observe/report_dir.h"
#include "../observe/stats.h"
#include "fork.h"
#include "route.h"
#include "thread_exit.h"
#include "unload.h"

/* The earliest that programs may use, and so the last to be undone. */
#define PRIORITY 101
/* More than glibc makes as it drops the stacks of dead threads. */
constexpr size_t FREES_WITHOUT_CACHE = 256;

struct lock mtp_start_lock;
static bool is_started;

size_t mtp_only_malloc_above = SIZE_MAX;

/* ---- Start ---- */

static void read_environment()
{
    mtp_settings_read(mtp_os_environment());
}

void mtp_process_read_settings()
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
}

void mtp_process_note_settings()
{
    bool is_plain = routes_to_first_level() && find_first_level() && lists_may_open() &&
                    !is_profiling() && !is_background_demanded() && !setting(MTPOOL_OPT_LIMIT) &&
                    !setting(MTPOOL_OPT_RESIDENT_LIMIT);
    POKE(mtp_lists_are_hidden, is_profiling());
    POKE(mtp_only_malloc_above, is_plain ? setting(MTPOOL_OPT_MAX_BYTES) : SIZE_MAX);
}

static void lock_start()
{
    mtp_gate_enter();
    mtp_lock(&mtp_start_lock, RANK_START);
}

static void unlock_start()
{
    mtp_unlock(&mtp_start_lock, RANK_START);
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

static void start_pool()
{
    mtp_process_read_settings();
    lock_start();
    if (!is_started) {
        mtp_pagemap_start();
        mtp_bucket_start(span_style());
        POKE(mtp_caches_have_lists, lists_may_open());
        POKE(mtp_lists_are_hidden, is_profiling());
        __atomic_store_n(&is_started, true, __ATOMIC_RELEASE);
    }
    unlock_start();
}

bool mtp_process_has_started()
{
    return __atomic_load_n(&is_started, __ATOMIC_ACQUIRE);
}

struct cache *mtp_process_join()
{
    if (unlikely(!mtp_process_has_started()))
        start_pool();
    struct cache *cache = mtp_registry_join();
    if (!cache)
        return nullptr;
    mtp_thread_exit_watch();
    mtp_background_note_new_thread();
    /* Another library's constructor may have started threads before ours has run. */
    if (mtp_registry_thread_count() > 1)
        mtp_fork_watch();
    return cache;
}

/* glibc frees after a thread's last destructor. A cache that was made then would seem to have a
 * living owner for a while, or for good where caches have no lists (cache/alive.c). */
struct cache *mtp_process_join_to_free()
{
    static THREAD_LOCAL size_t frees;
    if (mtp_process_has_started() &&
        (!PEEK(mtp_caches_have_lists) || ++frees <= FREES_WITHOUT_CACHE))
        return nullptr;
    return mtp_process_join();
}

/* ---- Load and exit ---- */

__attribute__((constructor(PRIORITY))) static void on_load()
{
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    /* Before the program can change its environment, or has threads to race with. */
    mtp_process_read_settings();
    mtp_process_note_settings();
    mtp_os_prepare_fence();
    mtp_fork_watch();
    mtp_report_dir_hold();
    if (is_profiling())
        mtp_stack_prepare();
    mtp_thread_exit_watch_founder();
    mtp_quiet_thread_prepare();
    mtp_background_start(nullptr);
    pthread_setcancelstate(cancellation, nullptr);
}

__attribute__((destructor(PRIORITY))) static void on_unload()
{
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    mtp_background_stop();
    mtp_thread_exit_stop();
    mtp_unload_await_handlers();
    if (is_debugging()) {
        if (!mtp_gate_is_entered()) /* a signal handler may call exit */
            mtp_debug_check_free_memory();
        mtp_debug_finish();
        mtp_stats_say_leaks();
    }
    mtp_report_all();
    mtp_report_dir_let_go();
    if (mtp_process_has_started())
        mtp_unload_give_back();
    pthread_setcancelstate(cancellation, nullptr);
}
