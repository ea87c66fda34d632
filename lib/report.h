/* Messages: one line on stderr, in one write, without allocating. */
#ifndef MTP_REPORT_H
#define MTP_REPORT_H

#include "base.h"

enum misuse {
    DOUBLE_FREE,
    INTERIOR_POINTER,
    INVALID_POINTER,
    WRONG_SIZE,
    WRONG_OBJPOOL,
    WRITE_AFTER_FREE,
    WRITE_PAST_END,
};

__attribute__((cold, format(printf, 1, 2))) void mtp_report(const char *format, ...);
__attribute__((cold)) _Noreturn void mtp_report_misuse(enum misuse misuse, const void *address);

#endif
