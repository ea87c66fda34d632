#include "gate.h"

#include "lock.h"
#include "os.h"

/* Threads count themselves in one of these, so that they seldom share a cache line. */
#define STRIPES 128
/* Most forks are over sooner. */
#define FORK_PATIENCE_MICROSECONDS 5000

enum { OPEN, CLOSED, FORKING, FORK_OVERDUE };

/* All atomic. A thread raises its stripe and then reads the state; a closer writes the state and
 * then reads the stripes. So at least one of them sees the other. */
static _Alignas(CACHE_LINE) struct {
    int state;
    unsigned sleepers, stripes_dealt;
} gate;
static struct stripe {
    _Alignas(CACHE_LINE) unsigned inside;
} stripes[STRIPES];

THREAD_LOCAL unsigned mtp_gate_depth;
static THREAD_LOCAL struct {
    struct stripe *stripe;
    unsigned closings;
    bool has_closed, holds_fork_back;
} me;

#ifdef __GLIBC__
/* A fork waits for this lock of glibc's. It is recursive, and of all the locks that fork
 * takes, only malloc's come after it. */
MTPOOL_API void _IO_list_lock(void);
MTPOOL_API void _IO_list_unlock(void);
#define CAN_HOLD_FORK_BACK true
#else
#define _IO_list_lock() ((void)0)
#define _IO_list_unlock() ((void)0)
#define CAN_HOLD_FORK_BACK false
#endif

static int gate_state(void)
{
    return __atomic_load_n(&gate.state, __ATOMIC_SEQ_CST);
}

static bool change_state(int from, int to)
{
    if (!__atomic_compare_exchange_n(&gate.state, &from, to, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST))
        return false;
    if (from != OPEN && __atomic_load_n(&gate.sleepers, __ATOMIC_SEQ_CST) > 0)
        mtp_os_wake_all(&gate.state);
    return true;
}

static void await_change(int state)
{
    ATOMIC_ADD(mtp_sleeps, 1);
    __atomic_fetch_add(&gate.sleepers, 1, __ATOMIC_SEQ_CST);
    if (!mtp_os_wait(&gate.state, state, state == FORKING ? FORK_PATIENCE_MICROSECONDS : FOREVER))
        change_state(FORKING, FORK_OVERDUE);
    ATOMIC_ADD(gate.sleepers, -1U);
}

/* ---- Entering ---- */

/* Returns the state that it found. */
static int step_in(void)
{
    if (unlikely(!me.stripe))
        me.stripe =
            &stripes[__atomic_fetch_add(&gate.stripes_dealt, 1, __ATOMIC_SEQ_CST) % STRIPES];
    mtp_gate_depth = 1;
    __atomic_fetch_add(&me.stripe->inside, 1, __ATOMIC_SEQ_CST);
    return gate_state();
}

static void step_out(void)
{
    __atomic_fetch_sub(&me.stripe->inside, 1, __ATOMIC_SEQ_CST);
    mtp_gate_depth = 0;
    if (unlikely(me.holds_fork_back)) {
        me.holds_fork_back = false;
        _IO_list_unlock();
    }
}

bool mtp_gate_try_enter(void)
{
    if (mtp_gate_depth > 0) {
        mtp_gate_depth++;
        return true;
    }
    for (int state; unlikely((state = step_in()) != OPEN) && !me.has_closed; await_change(state)) {
        step_out();
        if (state == FORK_OVERDUE)
            return false;
    }
    return true;
}

/* False if the fork has ended meanwhile. */
static bool enter_ahead_of_fork(void)
{
    if (!CAN_HOLD_FORK_BACK) {
        await_change(FORK_OVERDUE);
        return false;
    }
    _IO_list_lock();
    me.holds_fork_back = true;
    if (step_in() == FORK_OVERDUE)
        return true;
    step_out();
    return false;
}

void mtp_gate_enter(void)
{
    while (!mtp_gate_try_enter() && !enter_ahead_of_fork())
        continue;
}

void mtp_gate_leave(void)
{
    ASSERT(mtp_gate_depth > 0);
    if (mtp_gate_depth > 1)
        mtp_gate_depth--;
    else
        step_out();
}

/* ---- Closing ---- */

static size_t stripes_in_use(void)
{
    return min_size(__atomic_load_n(&gate.stripes_dealt, __ATOMIC_SEQ_CST), STRIPES);
}

/* A closer is itself inside only when it forks from a signal handler. */
static bool counts_me(const struct stripe *stripe)
{
    return stripe == me.stripe && gate_is_entered();
}

static bool try_close(void)
{
    if (!change_state(OPEN, CLOSED))
        return false;
    me.has_closed = true;
    for (struct stripe *stripe = stripes, *end = stripes + stripes_in_use(); stripe < end; stripe++)
        for (int tries = 0; __atomic_load_n(&stripe->inside, __ATOMIC_SEQ_CST) > counts_me(stripe);)
            mtp_back_off(&tries);
    return true;
}

static void end_closing(void)
{
    if (me.closings == 1 && me.has_closed) {
        while (!change_state(gate_state(), OPEN))
            continue;
        me.has_closed = false;
    }
    me.closings--;
}

bool mtp_gate_enter_alone(void)
{
    for (bool nested = me.closings++ > 0; !nested && !try_close();) {
        int state = gate_state();
        if (state == FORK_OVERDUE && enter_ahead_of_fork())
            return false;
        if (state == CLOSED || state == FORKING)
            await_change(state);
    }
    mtp_gate_enter();
    return true;
}

void mtp_gate_leave_alone(void)
{
    mtp_gate_leave();
    end_closing();
}

void mtp_gate_close_for_fork(void)
{
    for (bool nested = me.closings++ > 0; !nested && !try_close();) {
        int state = gate_state();
        if (state != OPEN)
            await_change(state);
    }
    /* Not sooner: if the fork fell overdue while it waited, others would keep it waiting. */
    if (me.closings == 1)
        change_state(CLOSED, FORKING);
}

void mtp_gate_open_after_fork(void)
{
    end_closing();
}

/* Some may have raised their stripe only to find the gate closed. */
void mtp_gate_forget_other_threads(void)
{
    POKE(gate.sleepers, 0);
    for (struct stripe *stripe = stripes, *end = stripes + stripes_in_use(); stripe < end; stripe++)
        if (PEEK(stripe->inside) > 0 && !counts_me(stripe))
            POKE(stripe->inside, 0);
}
