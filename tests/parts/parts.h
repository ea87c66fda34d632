/* The library's parts, one at a time, through their own headers. Their symbols are hidden, so this
 * program links the static library. */
#ifndef TESTS_PARTS_H
#define TESTS_PARTS_H

/* First, since it chooses how mtpool.h is read. */
#include "../../lib/base/base.h"

#include "../process/case.h"

static inline size_t random_between(uint64_t *state, size_t least, size_t most)
{
    return least + random_below(state, most - least + 1);
}

static inline bool one_in(uint64_t *state, size_t count)
{
    return random_below(state, count) == 0;
}

#endif
