/* What debug mode leaves in free memory, and in guards. */
#ifndef MTP_POISON_H
#define MTP_POISON_H

#include "../base/message.h"
#include "../pages/contents.h"

constexpr int POISON = 0xdf;
constexpr size_t GUARD_BYTES = 16;

static inline void expect_poison(const void *block, size_t from, size_t to, enum misuse otherwise)
{
    if (!is_filled_with((const char *)block + from, excess(to, from), (char)POISON))
        mtp_abort_misuse(otherwise, block);
}

#endif
