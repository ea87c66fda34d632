/* Makes malloc and new of a mimalloc that was built not to replace them, at the cost of one jump.
 * It is preloaded together with that library. */
#include <stddef.h>

#define FORWARD(result, name, target, parameters, arguments)                                       \
    result target parameters;                                                                      \
    result name parameters                                                                         \
    {                                                                                              \
        return target arguments;                                                                   \
    }

FORWARD(void *, malloc, mi_malloc, (size_t size), (size))
FORWARD(void *, calloc, mi_calloc, (size_t count, size_t size), (count, size))
FORWARD(void *, realloc, mi_realloc, (void *block, size_t size), (block, size))
FORWARD(void *, memalign, mi_memalign, (size_t alignment, size_t size), (alignment, size))
FORWARD(void *, aligned_alloc, mi_aligned_alloc, (size_t alignment, size_t size), (alignment, size))
FORWARD(int, posix_memalign, mi_posix_memalign, (void **block, size_t alignment, size_t size),
        (block, alignment, size))
FORWARD(size_t, malloc_usable_size, mi_usable_size, (const void *block), (block))
FORWARD(void *, _Znwm, mi_new, (size_t size), (size))

void mi_free(void *block);

void free(void *block)
{
    mi_free(block);
}

void _ZdlPv(void *block) __attribute__((alias("free")));
void _ZdlPvm(void *block) __attribute__((alias("free")));
