#include "gate.h"

#include "lock.h"
#include "os.h"

/* Threads count themselves in one of these, so that they seldom share a cache line. */
constexpr size_t STRIPES = 128;
/* How long a thread waits for a fork, or a fork for a thread. Most forks are over sooner. The wait
 * is in parts, so that a signal cuts short only one of them. */
constexpr size_t PATIENCE_MICROSECONDS = 25000;
constexpr int PATIENCE_PARTS = 25;
/* How often a fork checks for threads inside, with a spin or a nap between, before that wait. */
constexpr int QUICK_LOOKS = 220;

enum { OPEN, CLOSED, FORKING };
enum { BECOMING_CHILD = -1, IS_CHILD = 0 };

/* All atomic. A thread raises its stripe and then reads the state; a closer writes the state and
 * then reads the stripes. So at least one of them sees the other. */
static alignas(CACHE_LINE) struct {
    int state;
    unsigned sleepers, stripes_dealt;
    unsigned forks;  /* under way */
    long parent;     /* the process that last began a fork; or BECOMING_CHILD or IS_CHILD */
    unsigned births; /* how often a process has found that it is a child */
    child_handler *in_child;
} gate;
/* `seated` + `standing` threads are inside. The first to come takes the seat, which it can
 * leave by a plain store. Any others stand, and leave by an atomic subtraction. */
static struct stripe {
    alignas(CACHE_LINE) bool seated;
    unsigned standing;
} stripes[STRIPES];

static THREAD_LOCAL struct {
    struct stripe *stripe;
    unsigned depth;
    bool is_seated, has_closed;
    unsigned forks;  /* more than one if a signal handler has forked */
    unsigned births; /* as they were when the outermost of those began */
} me;

static int gate_state()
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

/* Waits for a while, or until the state changes. False once the caller's patience is used up. */
static bool wait_in_patience(int state, int *parts_left)
{
    if (!mtp_os_wait(&gate.state, state, PATIENCE_MICROSECONDS / PATIENCE_PARTS))
        --*parts_left;
    return *parts_left > 0;
}

/* A fork that keeps a thread waiting too long loses the gate. */
static void await_change(int state, int *parts_left)
{
    ATOMIC_ADD(mtp_sleeps, 1);
    __atomic_fetch_add(&gate.sleepers, 1, __ATOMIC_SEQ_CST);
    if (state == FORKING) {
        while (gate_state() == FORKING)
            if (!wait_in_patience(FORKING, parts_left))
                change_state(FORKING, OPEN);
    } else {
        mtp_os_wait(&gate.state, state, FOREVER);
    }
    ATOMIC_ADD(gate.sleepers, -1U);
}

static size_t stripes_in_use()
{
    return min_size(__atomic_load_n(&gate.stripes_dealt, __ATOMIC_SEQ_CST), STRIPES);
}

/* A thread that closes the gate is itself inside only when it forks from a signal handler. */
static bool am_i_in(const struct stripe *stripe)
{
    return stripe == me.stripe && me.depth > 0;
}

static bool are_others_in(const struct stripe *stripe)
{
    return __atomic_load_n(&stripe->seated, __ATOMIC_SEQ_CST) +
               __atomic_load_n(&stripe->standing, __ATOMIC_SEQ_CST) >
           am_i_in(stripe);
}

static bool is_anyone_inside()
{
    for (struct stripe *stripe = stripes, *end = stripes + stripes_in_use(); stripe < end; stripe++)
        if (are_others_in(stripe))
            return true;
    return false;
}

/* ---- Entering ---- */

/* Returns the state that it found. */
static int step_in()
{
    if (unlikely(!me.stripe))
        me.stripe =
            &stripes[__atomic_fetch_add(&gate.stripes_dealt, 1, __ATOMIC_SEQ_CST) % STRIPES];
    me.depth = 1;
    me.is_seated = !__atomic_exchange_n(&me.stripe->seated, true, __ATOMIC_SEQ_CST);
    if (unlikely(!me.is_seated))
        __atomic_fetch_add(&me.stripe->standing, 1, __ATOMIC_SEQ_CST);
    return gate_state();
}

static void step_out()
{
    if (likely(me.is_seated))
        __atomic_store_n(&me.stripe->seated, false, __ATOMIC_RELEASE);
    else
        __atomic_fetch_sub(&me.stripe->standing, 1, __ATOMIC_RELEASE);
    me.depth = 0;
}

/* A call that a signal handler has interrupted will go on, so then nothing may be mended. */
static void become_child()
{
    bool is_torn = is_anyone_inside() && me.depth == 0;
    for (struct stripe *stripe = stripes, *end = stripes + stripes_in_use(); stripe < end; stripe++)
        if (are_others_in(stripe)) {
            POKE(stripe->seated, am_i_in(stripe) && me.is_seated);
            POKE(stripe->standing, am_i_in(stripe) && !me.is_seated);
        }
    POKE(gate.sleepers, 0);
    ATOMIC_ADD(gate.births, 1);
    POKE(gate.state, me.has_closed ? CLOSED : OPEN);
    if (me.depth++ == 0)
        step_in();
    PEEK(gate.in_child)(is_torn);
    mtp_gate_leave();
    __atomic_store_n(&gate.forks, 0, __ATOMIC_SEQ_CST);
    long becoming = BECOMING_CHILD; /* unless a new thread has already begun the next fork */
    __atomic_compare_exchange_n(&gate.parent, &becoming, IS_CHILD, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
}

/* The first thread of the child to come here calls become_child, and any others wait. Another
 * library's handler may since have begun a fork of the child's own, which is no reason to call it
 * again. */
COLD static void become_child_once()
{
    long parent = __atomic_load_n(&gate.parent, __ATOMIC_SEQ_CST);
    bool is_done = PEEK(gate.births) != me.births && parent == mtp_os_process_id();
    if (parent > 0 && !is_done &&
        __atomic_compare_exchange_n(&gate.parent, &parent, BECOMING_CHILD, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST))
        become_child();
    for (int tries = 0; __atomic_load_n(&gate.parent, __ATOMIC_SEQ_CST) == BECOMING_CHILD;)
        mtp_back_off(&tries);
}

/* A thread that has entered before, and is not forking, can be in a new process only by vfork. */
COLD static void look_whether_child()
{
    if ((me.forks > 0 || !me.stripe) && mtp_os_process_id() != PEEK(gate.parent))
        become_child_once();
}

static void notice_if_child()
{
    if (unlikely(__atomic_load_n(&gate.forks, __ATOMIC_SEQ_CST) > 0))
        look_whether_child();
}

static bool may_pass(int state)
{
    return state == OPEN || me.has_closed || (state == FORKING && me.forks > 0);
}

COLD static void wait_to_enter(int state)
{
    for (int parts_left = PATIENCE_PARTS; !may_pass(state); state = step_in()) {
        step_out();
        await_change(state, &parts_left);
    }
}

void mtp_gate_enter()
{
    if (me.depth > 0) {
        me.depth++;
        return;
    }
    notice_if_child();
    int state = step_in();
    if (unlikely(state != OPEN))
        wait_to_enter(state);
}

void mtp_gate_leave()
{
    ASSERT(me.depth > 0);
    if (me.depth > 1)
        me.depth--;
    else
        step_out();
}

bool mtp_gate_is_entered()
{
    return me.depth > 0;
}

/* ---- Closing ---- */

static void close_gate()
{
    int parts_left = me.forks > 0 ? 1 : PATIENCE_PARTS;
    for (int state; (state = gate_state()) != OPEN || !change_state(OPEN, CLOSED);)
        if (state != OPEN)
            await_change(state, &parts_left);
    for (struct stripe *stripe = stripes, *end = stripes + stripes_in_use(); stripe < end; stripe++)
        for (int tries = 0; are_others_in(stripe);)
            mtp_back_off(&tries);
}

void mtp_gate_enter_alone()
{
    notice_if_child();
    ASSERT(me.depth == 0);
    close_gate();
    me.has_closed = true;
    mtp_gate_enter();
}

void mtp_gate_leave_alone()
{
    if (!me.has_closed)
        return;
    mtp_gate_leave();
    me.has_closed = false;
    change_state(CLOSED, OPEN);
}

/* ---- Fork ---- */

static void close_for_fork()
{
    int parts_left = PATIENCE_PARTS;
    __atomic_fetch_add(&gate.sleepers, 1, __ATOMIC_SEQ_CST);
    for (int state; (state = gate_state()) != OPEN || !change_state(OPEN, FORKING);)
        if (state != OPEN && !wait_in_patience(state, &parts_left))
            break;
    ATOMIC_ADD(gate.sleepers, -1U);
    for (int tries = 0; is_anyone_inside() && parts_left > 0;) {
        if (++tries < QUICK_LOOKS)
            mtp_back_off(&(int){tries});
        else
            wait_in_patience(gate_state(), &parts_left);
    }
}

void mtp_gate_before_fork(child_handler *in_child)
{
    notice_if_child();
    POKE(gate.in_child, in_child);
    if (me.forks == 0)
        me.births = PEEK(gate.births);
    POKE(gate.parent, mtp_os_process_id());
    __atomic_fetch_add(&gate.forks, 1, __ATOMIC_SEQ_CST);
    if (me.forks++ == 0 && !me.has_closed)
        close_for_fork();
}

/* If a signal handler forked during a fork, its child finishes the outer one with a count of 0. */
void mtp_gate_after_fork_in_parent()
{
    if (PEEK(gate.forks) > 0)
        __atomic_fetch_sub(&gate.forks, 1, __ATOMIC_SEQ_CST);
    if (--me.forks == 0)
        change_state(FORKING, OPEN);
}

void mtp_gate_after_fork_in_child()
{
    become_child_once();
    me.forks--;
}

bool mtp_gate_is_forking()
{
    return me.forks > 0;
}
