#include "common.h"

#include <stdlib.h>

/* Under a sanitizer the library turns to malloc by itself, and nothing of the pool would be tested.
 */
__attribute__((constructor)) static void keep_the_real_pool()
{
    if (SANITIZED && !getenv("MTPOOL_FORCE_MALLOC"))
        mtpool_set_option(MTPOOL_OPT_FORCE_MALLOC, 0);
}

static unsigned char pattern(uint64_t seed, size_t offset)
{
    return (unsigned char)((seed >> offset % 8 * 8) + offset + 1);
}

void fill(void *block, size_t size, uint64_t seed)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)block)[i] = pattern(seed, i);
}

bool holds(const void *block, size_t size, uint64_t seed)
{
    for (size_t i = 0; i < size; i++)
        if (((const unsigned char *)block)[i] != pattern(seed, i))
            return false;
    return true;
}

bool is_zero(const void *block, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (((const volatile unsigned char *)block)[i] != 0)
            return false;
    return true;
}

static size_t next_stamped(size_t offset)
{
    return offset + 1 + (offset < 2 * KIB ? 0 : offset / 4);
}

void stamp(void *block, size_t size, uint64_t seed)
{
    for (size_t i = 0; i < size; i = next_stamped(i))
        ((unsigned char *)block)[i] = pattern(seed, i);
}

bool has_stamp(const void *block, size_t size, uint64_t seed)
{
    for (size_t i = 0; i < size; i = next_stamped(i))
        if (((const unsigned char *)block)[i] != pattern(seed, i))
            return false;
    return true;
}

bool is_zero_where_stamped(const void *block, size_t size)
{
    for (size_t i = 0; i < size; i = next_stamped(i))
        if (((const volatile unsigned char *)block)[i] != 0)
            return false;
    return true;
}

size_t unknown(size_t value)
{
    volatile size_t hidden = value;
    return hidden;
}

bool is_aligned(const void *block, size_t alignment)
{
    return block && unknown((uintptr_t)block) % alignment == 0;
}

size_t promised_alignment(size_t size)
{
    return size > 128 || (size > 0 && (size + 7) / 8 % 2 == 0) ? 16 : 8;
}

mtpool_stats stats_now()
{
    mtpool_stats stats;
    mtpool_get_stats(&stats);
    return stats;
}
