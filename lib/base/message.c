#include "message.h"

#include "os.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

NOINLINE void mtp_say(const char *format, ...)
{
    char line[360] = "mtpool: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);

    /* It may quote the environment, and must still be one line. */
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ')
            line[length] = ' ';
    line[length++] = '\n';
    mtp_os_write(STDERR_FILENO, line, length);
}

void mtp_abort_misuse(enum misuse misuse, const void *address)
{
    static const char *const names[] = {
        [DOUBLE_FREE] = "double free",
        [INTERIOR_POINTER] = "pointer into the middle of a block",
        [INVALID_POINTER] = "invalid pointer",
        [WRONG_SIZE] = "wrong size",
        [WRONG_OBJPOOL] = "wrong object pool",
        [WRITE_AFTER_FREE] = "write after free",
        [WRITE_PAST_END] = "write past the end",
        [STALE_MARK] = "stale mark",
    };
    mtp_say("%s: 0x%" PRIxPTR, names[misuse], (uintptr_t)address);
    abort();
}
