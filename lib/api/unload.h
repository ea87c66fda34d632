/* A copy of the library in a plugin leaves nothing behind when that is unloaded. */
#ifndef MTP_UNLOAD_H
#define MTP_UNLOAD_H

/* libc may be calling a handler for a fork or a thread's exit when dlclose withdraws it. Such a
 * handler begins with the first of these, and ends with the second. */
void mtp_unload_hold_off();
void mtp_unload_let_go_on();
/* In a forked child. */
void mtp_unload_forget_other_threads();

/* For the destructor, which cannot tell dlclose from exit. So the library goes on working. */
void mtp_unload_await_handlers();
void mtp_unload_give_back();

#endif
