/* The gate: a thread passes it before it takes a ranked lock, and any thread can close it.
 *
 * Once the gate is closed and those inside have left, no lock is held and nothing is half done. A
 * request that is about to fail closes it, so that nobody takes what it has just reclaimed.
 *
 * So does fork, but only as a courtesy. After its handlers, fork takes other libraries' locks and
 * libc's, and a thread at the gate may hold any of them. So nobody waits long for a fork, and a
 * fork waits long for nobody: whoever runs out of patience just goes on. If the child then finds
 * that a thread was inside, it mends the heap (api/fork.c). tests/model checks this.
 *
 * Entering nests, and the thread that closed the gate may enter. */
#ifndef MTP_GATE_H
#define MTP_GATE_H

#include "base.h"

void mtp_gate_enter();
void mtp_gate_leave();
bool mtp_gate_is_entered();

/* The first, from outside, closes the gate and enters once all others have left. The second leaves
 * and opens it, or does nothing if this thread has not closed it. Nothing that takes another
 * library's lock may be called in between. */
void mtp_gate_enter_alone();
void mtp_gate_leave_alone();

/* In a child, other libraries' fork handlers may call this library, or start threads that do,
 * before its own handler has run. So the first call to reach the gate there runs `in_child`, from
 * inside. `is_torn` says whether another thread was inside at the fork. */
typedef void child_handler(bool is_torn);

void mtp_gate_before_fork(child_handler *in_child);
void mtp_gate_after_fork_in_parent();
void mtp_gate_after_fork_in_child();
/* Whether this thread has begun a fork, and not yet finished it. */
bool mtp_gate_is_forking();

#endif
