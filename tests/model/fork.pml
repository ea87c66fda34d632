/* The gate of lib/base/gate.c during a fork. One thread forks, and needs another library's lock after
 * the gate is closed. Two threads call in, one of them under that lock, and either may close the gate
 * itself. A third closes it for a failing request, and then needs the next malloc's lock. Spin tries every
 * interleaving, and any patience may run out at any moment. It checks that
 *
 *   - nobody is left waiting for good,
 *   - a thread that has closed the gate is alone, and
 *   - a child whose heap is half changed knows that it has to mend it.
 *
 * -DWITHOUT=<step> removes one step, and spin must then find an error: see .ci/steps/model. */

#define CALLERS_PATIENCE 1
#define FORKS_PATIENCE 2
#define RAISING_BEFORE_READING 3
#define LOOKING_IN_THE_CHILD 4
#define OPENING_ONLY_ITS_OWN 5
#define WAITING_FOR_THOSE_INSIDE 6
#define OPENING_BEFORE_MALLOC 7

#ifndef WITHOUT
#define WITHOUT 0
#endif
#define with(step) (WITHOUT != step)

mtype = { OPEN, CLOSED, FORKING };

mtype state = OPEN;
byte inside;       /* the sum of the stripes */
bool foreign_lock; /* another library's */

/* The protocol cannot see these. */
byte changing, finished;
bool is_past_handlers;

inline lock_foreign() {
    atomic { !foreign_lock -> foreign_lock = true }
}

/* await_change */
inline await_open() {
    if
    :: state == OPEN
    :: atomic { state == FORKING && with(CALLERS_PATIENCE) -> state = OPEN }
    fi
}

inline enter() {
    do
    :: if
       :: with(RAISING_BEFORE_READING) -> inside++; seen = state
       :: else -> seen = state; inside++
       fi;
       if :: seen == OPEN -> break :: else -> inside--; await_open() fi
    od
}

inline enter_alone() {
    do
    :: atomic { state == OPEN -> state = CLOSED }; break
    :: state != OPEN -> await_open()
    od;
    inside == 0 || !with(WAITING_FOR_THOSE_INSIDE);
    inside++
}

active [2] proctype caller() {
    mtype seen;
    bool holds_foreign = _pid == 0;

    if :: holds_foreign -> lock_foreign() :: else fi;
    if
    :: enter();
       changing++;
       /* A collector's signal may stop it here, until a later fork handler lets it go. */
       if :: skip :: skip; is_past_handlers fi;
       changing--;
       inside--
    :: enter_alone();
       assert(changing == 0);
       changing++;
       assert(changing == 1);
       changing--;
       inside--;
       state = OPEN
    fi;
    if :: holds_foreign -> foreign_lock = false :: else fi;
    finished++
}

/* The next malloc's fork handler runs before ours, and holds its lock until the fork is over. */
bool mallocs_lock;

active proctype failing_request() {
    enter_alone();
    assert(changing == 0);
    !mallocs_lock || with(OPENING_BEFORE_MALLOC);
    inside--;
    state = OPEN;
    !mallocs_lock;
    finished++
}

active proctype forker() {
    mallocs_lock = true;
    /* close_for_fork */
    if
    :: atomic { state == OPEN -> state = FORKING }
    :: with(FORKS_PATIENCE)
    fi;
    inside == 0 || with(FORKS_PATIENCE);
    is_past_handlers = true;
    lock_foreign();

    /* The child is made, and become_child looks at its copy. */
    assert(changing == 0 || (inside > 0 && with(LOOKING_IN_THE_CHILD)));

    foreign_lock = false;
    atomic { if :: state == FORKING || !with(OPENING_ONLY_ITS_OWN) -> state = OPEN :: else fi };
    mallocs_lock = false;
    finished++
}

active proctype watchdog() {
    timeout -> assert(finished == 4)
}
