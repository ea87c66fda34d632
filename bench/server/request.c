#include "request.h"

#include <string.h>

static bool malformed(struct request *request, const char *why)
{
    request->error = why;
    return false;
}

static struct text take(struct text *input, size_t size)
{
    struct text taken = {input->bytes, size};
    *input = (struct text){input->bytes + size, input->size - size};
    return taken;
}

static bool resize_words(struct request *request, size_t count)
{
    if (count > MAX_WORDS)
        return malformed(request, "too many arguments");
    request->words =
        scratch_resize(request->temporaries, request->words, request->count * sizeof(struct text),
                       count * sizeof(struct text));
    request->count = count;
    return request->words || count == 0 || malformed(request, "no memory for so many arguments");
}

static bool take_line(struct text *input, struct text *line)
{
    const char *end = memchr(input->bytes, '\n', input->size);
    if (!end)
        return false;
    *line = take(input, (size_t)(end - input->bytes));
    take(input, 1);
    line->size -= line->size > 0 && end[-1] == '\r';
    return true;
}

/* A line such as "*3" or "$5". */
static bool take_length(struct text *input, char mark, size_t *length, struct request *request)
{
    struct text line;
    if (!take_line(input, &line))
        return false;
    if (line.size < 2 || line.bytes[0] != mark)
        return malformed(request, "expected a length");
    *length = 0;
    for (size_t i = 1; i < line.size; i++) {
        if (line.bytes[i] < '0' || line.bytes[i] > '9')
            return malformed(request, "expected a length");
        *length = *length * 10 + (size_t)(line.bytes[i] - '0');
        if (*length > MAX_REQUEST_BYTES)
            return malformed(request, "request too large");
    }
    return true;
}

static bool take_array(struct text *input, struct request *request)
{
    size_t count;
    if (!take_length(input, '*', &count, request) || !resize_words(request, count))
        return false;
    for (size_t i = 0, size; i < request->count; i++) {
        if (!take_length(input, '$', &size, request) || input->size < size + 2)
            return false;
        request->words[i] = take(input, size);
        if (memcmp(take(input, 2).bytes, "\r\n", 2) != 0)
            return malformed(request, "string longer than its length");
    }
    return true;
}

static bool take_words(struct text *input, struct request *request)
{
    struct text line;
    if (!take_line(input, &line))
        return false;
    while (line.size > 0) {
        const char *blank = memchr(line.bytes, ' ', line.size);
        if (blank == line.bytes)
            take(&line, 1);
        else if (!resize_words(request, request->count + 1))
            return false;
        else
            request->words[request->count - 1] =
                take(&line, blank ? (size_t)(blank - line.bytes) : line.size);
    }
    return true;
}

size_t request_parse(struct text input, struct request *request)
{
    if (input.size == 0)
        return 0;
    struct text rest = {input.bytes,
                        input.size < MAX_REQUEST_BYTES ? input.size : MAX_REQUEST_BYTES};
    if (input.bytes[0] == '*' ? take_array(&rest, request) : take_words(&rest, request))
        return (size_t)(rest.bytes - input.bytes);
    if (!request->error && input.size >= MAX_REQUEST_BYTES)
        malformed(request, "request too large");
    return 0;
}
