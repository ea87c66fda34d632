/* Registers fork handlers ahead of the library's, so that they run while it is set for the fork. */
#ifndef TESTS_FORK_HOOKS_H
#define TESTS_FORK_HOOKS_H

#include <stdlib.h> /* for __GLIBC__ */

/* musl, and glibc before 2.36, hold a lock while handlers run. */
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 36
#define CAN_FORK_AT_ONCE true
#else
#define CAN_FORK_AT_ONCE false
#endif

/* glibc runs this array before every constructor. musl does not run it, and there the library is
 * linked in, after this priority. */
#ifdef __GLIBC__
#define RUN_BEFORE_THE_LIBRARY(function)                                                           \
    __attribute__((section(".preinit_array"), used)) static void (*const early)() = function;
#else
#define RUN_BEFORE_THE_LIBRARY(function)                                                           \
    __attribute__((constructor(101))) static void early()                                          \
    {                                                                                              \
        function();                                                                                \
    }
#endif

#endif
