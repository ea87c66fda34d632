#include "background.h"

#include "../base/gate.h"
#include "../base/os.h"
#include "../cache/registry.h"
#include "../pool/surplus.h"
#include "housekeeping.h"
#include "quiet_thread.h"
#include "report.h"

#include <stdio.h>
#include <sys/prctl.h>

constexpr size_t TICKS_TO_FINISH = 2;
/* For `last_in_use`: it differs from any real amount, so the threads are counted at the next miss.
 */
constexpr size_t COUNT_AGAIN = SIZE_MAX;

/* Whoever changes the state to STARTING or STOPPING has `thread` to itself. */
enum { NO_THREAD, STARTING, RUNNING, ENDED, STOPPING, FAILED };

/* All atomic, but for `thread` and `process`. */
static struct {
    int state;
    pthread_t thread;
    long process; /* a child of _Fork or clone runs no handler, and has no such thread */
    bool is_unloading, has_founder;
    size_t last_in_use; /* when the threads were last counted */
} background;

static THREAD_LOCAL bool is_founder;

static int background_state()
{
    return __atomic_load_n(&background.state, __ATOMIC_SEQ_CST);
}

static bool change_background(int from, int to)
{
    return __atomic_compare_exchange_n(&background.state, &from, to, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

/* ---- Whether it is wanted ---- */

static bool is_automatic()
{
    return setting(MTPOOL_OPT_BACKGROUND) == AUTO_BACKGROUND && !setting(MTPOOL_OPT_SYSCALLS);
}

/* A thread can die and tell nobody, and a forked child has the caches of all its parent's. */
static size_t count_threads_with_caches()
{
    mtp_gate_enter();
    mtp_registry_lock();
    mtp_registry_reap();
    mtp_registry_unlock();
    mtp_gate_leave();
    return mtp_registry_thread_count();
}

/* `ours` is 1 if the background thread is among the process's. Where the system does not say, the
 * threads that have called the library are counted. */
static bool has_two_threads(size_t ours)
{
    size_t threads = mtp_os_thread_count();
    return threads > 0 ? threads >= 2 + ours : count_threads_with_caches() >= 2;
}

/* Counting threads takes a system call, so it waits until what is in use has changed by a frame. */
static bool is_worth_starting()
{
    size_t in_use = total_of(&mtp_totals.in_use), last = PEEK(background.last_in_use);
    if (!is_automatic() || PEEK(mtp_totals.committed) < LEAST_HEAP_FOR_BACKGROUND ||
        max_size(in_use, last) - min_size(in_use, last) < FRAME_BYTES)
        return false;
    POKE(background.last_in_use, in_use);
    return has_two_threads(0);
}

static bool is_abandoned()
{
    return !__atomic_load_n(&background.has_founder, __ATOMIC_SEQ_CST) &&
           mtp_registry_thread_count() == 0;
}

static bool is_stopping()
{
    return background_state() == STOPPING ||
           __atomic_load_n(&background.is_unloading, __ATOMIC_SEQ_CST);
}

/* ---- The thread ---- */

/* False if the thread should end. Under `auto` it does once only one other is left, and it has had
 * time to give back what the exited threads freed. Without a founder it never sleeps for good,
 * since a thread can die and tell nobody. */
static bool tick_and_rest(size_t *ticks_alone)
{
    bool has_work = mtp_housekeeping_tick(is_stopping);
    *ticks_alone = is_background_demanded() || has_two_threads(1) ? 0 : *ticks_alone + 1;
    if (*ticks_alone > (has_work ? TICKS_TO_FINISH : 0))
        return false;
    if (!has_work && PEEK(background.has_founder) && setting(MTPOOL_OPT_REPORT_SECONDS) == 0)
        mtp_ticker_sleep();
    return true;
}

/* The last place where an operator can look, if the program has closed every file. */
static void show_in_name(int error)
{
    char name[32] = "mtpool";
    if (error != 0)
        (void)snprintf(name, sizeof name, "mtpool errno %d", error);
    prctl(PR_SET_NAME, name);
}

static void serve()
{
    uint64_t ticked_at = mtp_os_milliseconds(), reported_at = ticked_at;
    size_t ticks_alone = 0;
    while (!is_stopping() && !is_abandoned() && (is_background_demanded() || is_automatic())) {
        uint64_t period = (uint64_t)setting(MTPOOL_OPT_REPORT_SECONDS) * 1000;
        uint64_t tick = ticked_at + TICK_MS, report = period ? reported_at + period : UINT64_MAX;
        if (mtp_ticker_wait_until(report < tick ? report : tick)) {
            mtp_housekeeping_page_in();
            if (is_stopping())
                break;
        }
        uint64_t now = mtp_os_milliseconds();
        if (now >= report)
            show_in_name(mtp_report_all());
        if (now >= report || period == 0)
            reported_at = now;
        if (now < tick)
            continue;
        if (!tick_and_rest(&ticks_alone))
            break;
        ticked_at = mtp_os_milliseconds();
    }
}

/* From now on, calls keep to the allowance. */
static void hand_over_to_callers()
{
    mtp_ticker_switch(false);
    if (PEEK(background.is_unloading))
        return;
    mtp_gate_enter();
    mtp_surplus_count();
    mtp_surplus_after_return();
    mtp_gate_leave();
}

static void *run_background(void *unused)
{
    mtp_registry_leave(nullptr); /* a cache of its own would make it seem needed */
    mtp_quiet_thread_settle_in();
    serve();
    hand_over_to_callers();
    for (int tries = 0; background_state() == STARTING;)
        mtp_back_off(&tries);
    POKE(background.last_in_use, COUNT_AGAIN);
    change_background(RUNNING, ENDED);
    return unused;
}

/* ---- Starting and stopping ---- */

/* Also for a thread that has ended by itself, whose last instructions dlclose must not unmap. */
static void join_background()
{
    if (!change_background(RUNNING, STOPPING) && !change_background(ENDED, STOPPING))
        return;
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    ticker_call();
    /* As the process's last thread it runs the destructors itself, and musl would wait for ever. */
    if (background.process == mtp_os_process_id() &&
        !pthread_equal(background.thread, pthread_self()))
        pthread_join(background.thread, nullptr);
    pthread_setcancelstate(cancellation, nullptr);
    change_background(STOPPING, NO_THREAD);
}

static void start_background()
{
    if (background_state() == ENDED)
        join_background();
    if (!change_background(NO_THREAD, STARTING))
        return;
    background.process = mtp_os_process_id();
    mtp_retain_survey_system();
    mtp_ticker_switch(true);
    int error =
        is_stopping() ? ECANCELED : mtp_quiet_thread_start(&background.thread, run_background);
    if (error != 0)
        hand_over_to_callers();
    if (error != 0 && !is_stopping() && is_background_demanded())
        mtp_say("cannot start the background thread: %s", strerror(error));
    change_background(STARTING, error == 0 ? RUNNING : FAILED);
}

NOINLINE void mtp_background_start(const void *caller)
{
    int state = background_state(), saved_errno = errno;
    if ((state == NO_THREAD || state == ENDED) && !mtp_gate_is_entered() &&
        !mtp_gate_is_forking() && mtp_quiet_thread_may_start(caller) &&
        (is_background_demanded() || is_worth_starting()))
        start_background();
    errno = saved_errno;
}

void mtp_background_reconsider()
{
    change_background(FAILED, NO_THREAD);
    POKE(background.last_in_use, COUNT_AGAIN);
    if (!is_background_demanded() && !is_automatic() && !mtp_gate_is_forking())
        join_background();
    ticker_call();
    mtp_background_start(nullptr);
}

void mtp_background_note_founder()
{
    is_founder = true;
    POKE(background.last_in_use, COUNT_AGAIN);
    POKE(background.has_founder, true);
}

void mtp_background_note_new_thread()
{
    if (PEEK(background.last_in_use) != COUNT_AGAIN)
        POKE(background.last_in_use, COUNT_AGAIN);
}

/* The last thread waits, so that it is the one to run the program's exit handlers. */
void mtp_background_note_exit()
{
    if (is_founder)
        __atomic_store_n(&background.has_founder, false, __ATOMIC_SEQ_CST);
    if (!PEEK(background.has_founder) && ticker_is_on())
        mtp_registry_reap_until_one_lives();
    if (is_abandoned())
        join_background();
    ticker_note_work();
}

/* A signal handler may call exit in the middle of a call, whose locks the thread would wait for. */
void mtp_background_stop()
{
    __atomic_store_n(&background.is_unloading, true, __ATOMIC_SEQ_CST);
    if (!mtp_gate_is_entered() && !mtp_gate_is_forking())
        join_background();
}

void mtp_background_forget()
{
    mtp_ticker_switch(false);
    POKE(background.state, NO_THREAD);
    POKE(background.has_founder, false);
}
