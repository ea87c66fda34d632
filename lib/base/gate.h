/* The gate: every thread passes it before it takes a lock, and any thread can close it.
 *
 * Once the gate is closed and those inside have left, no lock is held and nothing is half done. A
 * request that is about to fail closes it, so that nobody takes what it has just reclaimed. So does
 * fork, which then needs none of the locks.
 *
 * After its handlers, fork goes on to take other libraries' locks and libc's. A thread that waits
 * here may hold one of them. So it waits for a fork only briefly; then the fork is overdue, and the
 * thread either does without the gate (pool/bypass.h) or holds the fork back while it is inside.
 *
 * Entering and closing both nest, and the thread that closed the gate may enter. */
#ifndef MTP_GATE_H
#define MTP_GATE_H

#include "base.h"

EXTERN THREAD_LOCAL unsigned mtp_gate_depth;

/* False if a fork is overdue. */
bool mtp_gate_try_enter(void);
void mtp_gate_enter(void);
void mtp_gate_leave(void);

static inline bool gate_is_entered(void)
{
    return mtp_gate_depth > 0;
}

/* From outside: closes the gate, and enters once all others have left. And the reverse.
 * False if it entered ahead of an overdue fork, whose end may let others in. */
bool mtp_gate_enter_alone(void);
void mtp_gate_leave_alone(void);

void mtp_gate_close_for_fork(void);
void mtp_gate_open_after_fork(void);
/* In the child, before that. */
void mtp_gate_forget_other_threads(void);

#endif
