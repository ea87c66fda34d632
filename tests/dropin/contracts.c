/* What glibc's manual promises of the malloc family. */
#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__)
#undef _FORTIFY_SOURCE
#define _FORTIFY_SOURCE 3
#endif

#include "../process/case.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);
void cfree(void *block);

/* Every small size, then steps that land in every bucket and in the first runs. */
#define EACH_SIZE(size) for (size_t size = 0; (size) < 300 * KIB; (size) += 1 + (size) / 64)

#define CHECK_FAILS(call, error) (errno = 0, CHECK(!(call) && errno == (error)))

static void check_and_free(void *block, size_t alignment, size_t size)
{
    CHECK(block && is_aligned(block, alignment));
    CHECK_LE(size, malloc_usable_size(block));
    fill(block, malloc_usable_size(block), size);
    free(block);
}

CASE(malloc, is_the_pool_up_to_max_bytes)
{
    size_t most = mtpool_get_option(MTPOOL_OPT_MAX_BYTES);
    CHECK(most == SIZE_MAX || getenv("MTPOOL_MAX_BYTES"));
    EACH_SIZE (size) {
        void *block = malloc(size);
        CHECK_EQ(mtpool_owns(block), size <= most);
        (mtpool_free)(block);
        free(mtpool_alloc(size));
    }
}

CASE(malloc, gives_distinct_blocks_aligned_to_16)
{
    EACH_SIZE (size) {
        free(mtpool_alloc(size)); /* stocks a list that may be aligned to 8 only */
        void *blocks[] = {malloc(size), malloc(size), calloc(size, 1), realloc(nullptr, size)};
        CHECK(blocks[0] != blocks[1]);
        for (size_t i = 0; i < COUNT(blocks); i++)
            check_and_free(blocks[i], 16, size);
    }
}

CASE(malloc, refuses_what_can_never_fit)
{
    size_t sizes[] = {(size_t)PTRDIFF_MAX + 1, SIZE_MAX - 4096, SIZE_MAX - 15, SIZE_MAX};
    char *kept = malloc(40);
    fill(kept, 40, 1);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        size_t size = unknown(sizes[i]);
        void *result = kept;
        CHECK_FAILS(malloc(size), ENOMEM);
        CHECK_FAILS(calloc(size, 2), ENOMEM);
        CHECK_FAILS(realloc(kept, size), ENOMEM);
        CHECK_FAILS(reallocarray(kept, size, 2), ENOMEM);
        CHECK_FAILS(aligned_alloc(64, size), ENOMEM);
        CHECK_FAILS(memalign(64, size), ENOMEM);
        CHECK_FAILS(valloc(size), ENOMEM);
        CHECK_FAILS(pvalloc(size), ENOMEM);
        CHECK(posix_memalign(&result, 64, size) == ENOMEM && result == kept);
    }
    CHECK(holds(kept, 40, 1));
}

CASE(calloc, clears_a_used_block)
{
    EACH_SIZE (size) {
        check_and_free(malloc(size), 16, size);
        void *block = calloc(1, size);
        CHECK(is_zero(block, size));
        free(block);
    }
}

CASE(realloc, keeps_every_usable_byte)
{
    EACH_SIZE (size) {
        void *block = malloc(size);
        size_t usable = malloc_usable_size(block);
        fill(block, usable, 1);
        block = realloc(block, usable + 1);
        CHECK(is_aligned(block, 16) && holds(block, usable, 1));
        block = reallocarray(block, size / 6 + 1, 2);
        CHECK(is_aligned(block, 16) && holds(block, size / 6 + 1, 1));
        free(block);
    }
}

/* The way to tell the fortified functions of the slack, which must then not move the block. */
CASE(realloc, to_the_usable_size_stays_in_place)
{
    for (size_t size = 1; size <= mtpool_get_option(MTPOOL_OPT_MAX_BYTES) && size < 2 * MIB;
         size += 1 + size / 64) {
        char *block = malloc(size);
        size_t usable = malloc_usable_size(block);
        uintptr_t address = (uintptr_t)block;
        block = realloc(block, usable);
        CHECK_EQ((uintptr_t)block, address);
        explicit_bzero(block, unknown(usable));
        free(block);
    }
}

CASE(realloc, to_zero_frees)
{
    size_t before = stats_now().live_bytes;
    EACH_SIZE (size) {
        CHECK(!realloc(malloc(size), 0));
        CHECK(!reallocarray(malloc(size), 0, 8));
    }
    CHECK_EQ(stats_now().live_bytes, before);
}

CASE(aligned, every_call_honours_its_alignment)
{
    size_t page = (size_t)getpagesize();
    for (size_t size = 0; size < 20 * KIB; size += 1 + size / 4) {
        for (size_t alignment = sizeof(void *); alignment <= 128 * KIB; alignment *= 2) {
            size_t promised = alignment < 16 ? 16 : alignment;
            void *block = nullptr;
            CHECK(posix_memalign(&block, alignment, size) == 0);
            check_and_free(block, promised, size);
            check_and_free(aligned_alloc(alignment, size), promised, size);
            check_and_free(memalign(alignment, size), promised, size);
            check_and_free(memalign(alignment - 1, size), promised, size);
        }
        check_and_free(valloc(size), page, size);
        check_and_free(pvalloc(size), page, (size + page - 1) / page * page);
    }
}

CASE(aligned, a_bad_alignment_is_refused)
{
    void *block = nullptr;
    CHECK(posix_memalign(&block, 0, 8) == EINVAL && posix_memalign(&block, 2, 8) == EINVAL);
    CHECK(posix_memalign(&block, 24, 8) == EINVAL && !block);
    CHECK_FAILS(aligned_alloc(unknown(0), 8), EINVAL);
    CHECK_FAILS(aligned_alloc(unknown(12), 24), EINVAL);
    CHECK_FAILS(memalign(unknown(SIZE_MAX), 8), EINVAL);
}

CASE(free, every_form_frees_and_keeps_errno)
{
    size_t before = stats_now().live_bytes;
    EACH_SIZE (size) {
        void *blocks[] = {malloc(size), malloc(size), malloc(size), aligned_alloc(64, size)};
        errno = EDOM;
        free(blocks[0]);
        cfree(blocks[1]);
        free_sized(blocks[2], size);
        free_aligned_sized(blocks[3], 64, size);
        free(nullptr);
        free_sized(nullptr, size);
        CHECK(errno == EDOM);
    }
    CHECK_EQ(stats_now().live_bytes, before);
    CHECK_EQ(malloc_usable_size(nullptr), 0);
}
