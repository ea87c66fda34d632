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
__attribute__((weak)) void sdallocx(void *block, size_t size, int flags);
__attribute__((weak)) size_t nallocx(size_t size, int flags);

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

/* The low six bits of the flags are the logarithm of an alignment. */
CASE(aliases, of_jemalloc_measure_and_free_our_blocks)
{
    CHECK(sdallocx && nallocx);
    size_t before = stats_now().live_bytes;
    for (size_t size = 1; size < 64 * MIB; size += 1 + size / 2) {
        void *block = malloc(size);
        CHECK_LE(size, nallocx(size, 0));
        CHECK_LE(nallocx(size, 0), malloc_usable_size(block));
        sdallocx(block, size, 0);
        sdallocx(malloc(size), nallocx(size, 0), 0);

        block = aligned_alloc(256, size);
        CHECK_LE(size, nallocx(size, 8));
        CHECK_LE(nallocx(size, 8), malloc_usable_size(block));
        sdallocx(block, size, 8);
    }
    CHECK_EQ(stats_now().live_bytes, before);
}
