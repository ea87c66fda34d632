/* What is asked for, of either level. */
#ifndef MTP_REQUEST_H
#define MTP_REQUEST_H

#include "limit.h"

struct request {
    size_t size;
    size_t alignment; /* a power of two; 1 is whatever suits the size */
    bool zeroed;
    enum charge charge;
    bool is_for_pool; /* whatever MTPOOL_MAX_BYTES is */
};

#endif
