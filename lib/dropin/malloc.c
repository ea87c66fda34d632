/* The malloc family, with glibc's contracts.
 *
 * A sized free ignores its size. The block may be from the next malloc, which only its address
 * shows, and looking that up is inline too. */
#include "allocate.h"
#include "next.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#pragma GCC visibility push(default)

/* New in C23, or gone from glibc's headers but not from old programs. */
void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);
void cfree(void *block);

#pragma GCC visibility pop

static void *refuse_alignment()
{
    errno = EINVAL;
    return nullptr;
}

ALWAYS_INLINE void *resize_or_free(void *block, size_t size)
{
    if (!block)
        return allocate_any_type(size);
    if (size != 0)
        return mtpool_realloc_v3(block, size, CALLER);
    mtpool_free(block);
    return nullptr;
}

/* The C library's headers give the parameters reserved names.
 * NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

MTPOOL_API void *malloc(size_t size)
{
    return allocate_any_type(size);
}

MTPOOL_API void *calloc(size_t count, size_t size)
{
    return mtpool_calloc_v3(count, size, CALLER);
}

MTPOOL_API void *realloc(void *block, size_t size)
{
    return resize_or_free(block, size);
}

MTPOOL_API void *reallocarray(void *block, size_t count, size_t size)
{
    return resize_or_free(block, mtpool_inline_bytes(0, count, size));
}

MTPOOL_API void *aligned_alloc(size_t alignment, size_t size)
{
    return is_power_of_two(alignment) ? allocate_aligned(alignment, size) : refuse_alignment();
}

MTPOOL_API int posix_memalign(void **result, size_t alignment, size_t size)
{
    if (!is_power_of_two(alignment) || alignment < sizeof(void *))
        return EINVAL;
    void *block = allocate_aligned(alignment, size);
    if (!block)
        return ENOMEM;
    *result = block;
    return 0;
}

/* Takes any alignment, and rounds it up to a power of two. */
MTPOOL_API void *memalign(size_t alignment, size_t size)
{
    size_t rounded = MALLOC_ALIGNMENT;
    while (rounded != 0 && rounded < alignment)
        rounded *= 2;
    return rounded != 0 ? allocate_aligned(rounded, size) : refuse_alignment();
}

MTPOOL_API void *valloc(size_t size)
{
    return allocate_aligned((size_t)getpagesize(), size);
}

MTPOOL_API void *pvalloc(size_t size)
{
    size_t page = (size_t)getpagesize();
    return allocate_aligned(page, mtpool_inline_aligned_bytes(page, size));
}

MTPOOL_API void free(void *block)
{
    mtpool_free(block);
}

void cfree(void *block)
{
    mtpool_free(block);
}

void free_sized(void *block, size_t)
{
    mtpool_free(block);
}

void free_aligned_sized(void *block, size_t, size_t)
{
    mtpool_free(block);
}

MTPOOL_API size_t malloc_usable_size(void *block)
{
    return mtpool_usable_size(block);
}

MTPOOL_API int malloc_trim(size_t pad)
{
    bool pool_shrank = mtpool_trim() != 0;
    bool first_level_shrank = mtp_next_malloc_trim(pad) != 0;
    return pool_shrank || first_level_shrank;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* glibc's own names for them. A program that wraps malloc calls these, and frees what libc has
 * allocated with them. */
#if defined(__clang__)
#define SAME_ATTRIBUTES(name)
#else
#define SAME_ATTRIBUTES(name) __attribute__((copy(name)))
#endif
#define LIBC_ALIAS(name)                                                                           \
    MTPOOL_API SAME_ATTRIBUTES(name) __attribute__((alias(#name))) typeof(name) __libc_##name

LIBC_ALIAS(malloc);
LIBC_ALIAS(calloc);
LIBC_ALIAS(realloc);
LIBC_ALIAS(memalign);
LIBC_ALIAS(valloc);
LIBC_ALIAS(pvalloc);
LIBC_ALIAS(free);
