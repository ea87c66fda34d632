/* Messages: one line on stderr, in one write, without allocating. */
#ifndef MTP_MESSAGE_H
#define MTP_MESSAGE_H

#include "base.h"

enum misuse {
    DOUBLE_FREE,
    INTERIOR_POINTER,
    INVALID_POINTER,
    WRONG_SIZE,
    WRONG_OBJPOOL,
    WRITE_AFTER_FREE,
    WRITE_PAST_END,
    STALE_MARK,
};

__attribute__((cold, format(printf, 1, 2))) void mtp_say(const char *format, ...);
[[noreturn, gnu::cold]] void mtp_abort_misuse(enum misuse misuse, const void *address);

#endif
