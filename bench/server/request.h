/* Reads one request of the Redis protocol: an array of bulk strings, or a line of words. */
#ifndef KV_REQUEST_H
#define KV_REQUEST_H

#include "memory.h"

constexpr int MAX_REQUEST_BYTES = 1 << 20;
constexpr int MAX_WORDS = 256;

struct text {
    const char *bytes;
    size_t size;
};

struct request {
    scratch *temporaries; /* freed all at once, when the request has been served */
    struct text *words;   /* one of those; they point into the input */
    size_t count;
    const char *error; /* why it is malformed, or NULL */
};

/* For a request that has only its temporaries set. Returns its length, or 0 if it is incomplete or
 * malformed. */
size_t request_parse(struct text input, struct request *request);

#endif
