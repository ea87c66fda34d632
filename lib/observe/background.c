#include "background.h"

#include "../base/gate.h"
#include "../base/os.h"
#include "../cache/reclaim.h"
#include "../cache/registry.h"
#include "../objpool/lanes.h"
#include "../pages/heap.h"
#include "../pool/sweep.h"
#include "report.h"

#include <signal.h>
#include <sys/prctl.h>

#define TICK_MS 1000
/* Pages go back once they have lain free from one such round to the next. */
#define TICKS_PER_ROUND 2

enum { NO_THREAD, STARTING, RUNNING, STOPPED };

static int background_state; /* atomic */
static pthread_t background_thread;

static bool change_background(int from, int to)
{
    return __atomic_compare_exchange_n(&background_state, &from, to, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_ACQUIRE);
}

/* A few holes in a large heap are not worth splitting its huge pages for. */
static void sweep_old_pages(void)
{
    static size_t idle_before;
    mtp_sweep_review_stale(SIZE_MAX);
    size_t old = min_size(idle_before, PEEK(mtp_totals.free_pages));
    if (old > total_of(&mtp_totals.in_use) / 16)
        mtp_sweep(old);
    idle_before = PEEK(mtp_totals.free_pages);
}

static void give_back_idle(bool ends_round)
{
    mtp_gate_enter();
    mtp_reclaim_idle();
    if (ends_round) {
        mtp_lanes_empty_all();
        mtp_pages_release_unused();
        sweep_old_pages();
    }
    mtp_gate_leave();
}

/* False once the thread is to end. */
static bool await_tick(void)
{
    int state;
    uint64_t due = mtp_os_milliseconds() + TICK_MS, now;
    while ((state = __atomic_load_n(&background_state, __ATOMIC_ACQUIRE)) != STOPPED &&
           (now = mtp_os_milliseconds()) < due)
        mtp_os_wait(&background_state, state, (long)(due - now) * 1000);
    if ((!wants_background() || mtp_registry_thread_count() == 0) &&
        change_background(RUNNING, NO_THREAD)) {
        pthread_detach(pthread_self());
        return false;
    }
    return state != STOPPED;
}

static void *run_background(void *unused)
{
    prctl(PR_SET_NAME, "mtpool");
    for (size_t tick = 1; await_tick(); tick++) {
        give_back_idle(tick % TICKS_PER_ROUND == 0);
        size_t seconds = setting(MTPOOL_OPT_REPORT_SECONDS);
        if (seconds > 0 && tick % seconds == 0)
            mtp_report_all();
    }
    return unused;
}

void mtp_background_start(void)
{
    if (PEEK(background_state) != NO_THREAD || mtp_registry_is_forking() || gate_is_entered() ||
        !change_background(NO_THREAD, STARTING))
        return;
    int saved_errno = errno;
    sigset_t all, mine;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mine);
    int error = pthread_create(&background_thread, NULL, run_background, NULL);
    if (error != 0)
        mtp_say("cannot start the background thread: %s", strerror(error));
    pthread_sigmask(SIG_SETMASK, &mine, NULL);
    change_background(STARTING, error == 0 ? RUNNING : STOPPED);
    errno = saved_errno;
}

void mtp_background_stop(void)
{
    if (__atomic_exchange_n(&background_state, STOPPED, __ATOMIC_ACQ_REL) == RUNNING) {
        mtp_os_wake_all(&background_state);
        pthread_join(background_thread, NULL);
    }
}

void mtp_background_forget(void)
{
    if (PEEK(background_state) != STOPPED)
        POKE(background_state, NO_THREAD);
}
