/* Clearing and copying a whole block.
 *
 * libc's routines branch on the size, and mispredict when it varies. These cover a small block with
 * eight stores, four from each end, that overlap as much as they must. */
#ifndef MTP_COPY_H
#define MTP_COPY_H

#include "../base/base.h"

constexpr size_t STORE_BYTES = 16;

/* Zeroes, if there is nothing to copy from. */
ALWAYS_INLINE void put_bytes(char *to, const char *from, size_t at, size_t count)
{
    if (!from)
        memset(to + at, 0, count);
    else
        memcpy(to + at, from + at, count);
}

/* `size` is a bucket's. */
ALWAYS_INLINE void copy_block(void *to, const void *from, size_t size)
{
    size_t last = size - STORE_BYTES;
    if (likely(last <= MTPOOL_SMALL_BYTES - STORE_BYTES)) {
#pragma GCC unroll 4
        for (size_t at = 0; at < MTPOOL_SMALL_BYTES / 2; at += STORE_BYTES) {
            put_bytes(to, from, min_size(at, last), STORE_BYTES);
            put_bytes(to, from, last - min_size(at, last), STORE_BYTES);
        }
    } else if (size == sizeof(mtpool_word)) {
        put_bytes(to, from, 0, sizeof(mtpool_word));
    } else {
        put_bytes(to, from, 0, size);
    }
}

ALWAYS_INLINE void clear_block(void *block, size_t size)
{
    copy_block(block, nullptr, size);
}

#endif
