#include "output.h"

#include "../base/os.h"

#include <stdarg.h>
#include <stdio.h>

int mtp_output_flush(struct output *out)
{
    if (out->error == 0)
        out->error = mtp_os_write(out->fd, out->buffer, out->length);
    out->length = 0;
    return out->error;
}

void mtp_put(struct output *out, const char *format, ...)
{
    if (out->has_file && out->size - out->length < LONGEST_PUT)
        mtp_output_flush(out);
    size_t room = min_size(excess(out->size, out->length), LONGEST_PUT);
    va_list arguments;
    va_start(arguments, format);
    size_t length =
        (size_t)vsnprintf(room > 0 ? out->buffer + out->length : nullptr, room, format, arguments);
    va_end(arguments);
    ASSERT(length < LONGEST_PUT);
    out->length += length;
}
