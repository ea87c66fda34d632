/* Other names by which programs and libraries reach an allocator. */
#include "../process/case.h"

#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void *__libc_valloc(size_t size);
void *__libc_pvalloc(size_t size);
void __libc_free(void *block);

/* As BoringSSL looks for them. */

CASE(aliases, of_glibc_share_the_heap_with_malloc)
{
    size_t before = stats_now().live_bytes, page = (size_t)getpagesize();
    for (size_t size = 1; size < 4 * MIB; size *= 3) {
        void *blocks[] = {
            __libc_malloc(size),        __libc_calloc(size, 1), __libc_realloc(malloc(8), size),
            __libc_memalign(256, size), __libc_valloc(size),    __libc_pvalloc(size)};
        CHECK(is_zero(blocks[1], size) && is_aligned(blocks[3], 256));
        CHECK(is_aligned(blocks[4], page) && is_aligned(blocks[5], page));
        for (size_t i = 0; i < COUNT(blocks); i++) {
            CHECK(mtpool_owns(blocks[i]) || getenv("MTPOOL_MAX_BYTES"));
            CHECK_LE(size, malloc_usable_size(blocks[i]));
            free(blocks[i]);
        }
        __libc_free(malloc(size));
    }
    CHECK_EQ(stats_now().live_bytes, before);
}
