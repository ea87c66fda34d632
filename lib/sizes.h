/* Which bucket serves a size.
 *
 * Buckets 1 to 16 are SGI's, 8 bytes apart. Above them, for MTPOOL_MAX_BYTES, each doubling has
 * eight more. In either range, a multiple of a power of two rounds up to another multiple of it.
 * Number 0 is no bucket. */
#ifndef MTP_SIZES_H
#define MTP_SIZES_H

#include "base.h"

#define LARGEST_BUCKET_BYTES 8192
#define BUCKETS 65

static inline size_t bucket_number(size_t size)
{
    if (size <= MTPOOL_SMALL_BYTES)
        return (size + 7) / 8 + (size == 0);
    unsigned step_log2 = 28 - (unsigned)__builtin_clz((unsigned)size - 1);
    return 8 * (step_log2 - 3) + ((size - 1) >> step_log2) + 1;
}

static inline size_t bucket_bytes(size_t number)
{
    if (number <= MTPOOL_SMALL_BYTES / 8)
        return number * 8;
    return ((number - 1) % 8 + 9) << ((number - 1) / 8 + 2);
}

#endif
