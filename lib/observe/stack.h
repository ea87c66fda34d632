/* The call stack of an allocation, from libc's unwinder, which needs no frame pointers. */
#ifndef MTP_STACK_H
#define MTP_STACK_H

#include "../base/base.h"

constexpr size_t DEEPEST_STACK = 61;

/* With no lock held. The unwinder loads a library, and allocates, on its first use. */
void mtp_stack_prepare();
/* Stores return addresses from `caller` outwards, and returns how many. It is that one alone where
 * unwinding could deadlock, and where libc has no unwinder. */
size_t mtp_stack_capture(const void *frames[DEEPEST_STACK], const void *caller);
/* In a forked child. */
void mtp_stack_forget_other_threads();
/* In the parent. `own_threads` are the library's, which never take the loader's lock. */
void mtp_stack_before_fork(size_t own_threads);

#endif
