/* Reads one request of the Redis protocol: an array of bulk strings, or a line of words. */
#ifndef KV_REQUEST_H
#define KV_REQUEST_H

#include <stddef.h>

enum { MAX_REQUEST_BYTES = 1 << 20, MAX_WORDS = 256 };

struct text {
    const char *bytes;
    size_t size;
};

struct request {
    struct text words[MAX_WORDS]; /* these point into the input */
    size_t count;
    const char *error; /* why it is malformed, or NULL */
};

/* Returns the request's length, or 0 if it is incomplete or malformed. */
size_t request_parse(struct text input, struct request *request);

#endif
