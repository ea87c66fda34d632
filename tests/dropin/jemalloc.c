/* jemalloc's calls for blocks. With jemalloc preloaded after the drop-in, its arenas too. */
#include "../process/work.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
size_t xallocx(void *block, size_t size, size_t extra, int flags);
size_t sallocx(const void *block, int flags);
void dallocx(void *block, int flags);
void sdallocx(void *block, size_t size, int flags);
size_t nallocx(size_t size, int flags);
__attribute__((weak)) int mallctl(const char *name, void *old, size_t *old_size, void *new,
                                  size_t size);

/* The low six bits of the flags are the logarithm of an alignment. */
enum { ZERO = 0x40, NO_THREAD_CACHE = 0x100, ARENA_SHIFT = 20 };

static const int alignments[] = {0, 3, 6, 7, 12, 17, 22};

CASE(jemalloc, a_block_is_aligned_counted_and_as_large_as_was_promised)
{
    size_t before = stats_now().live_bytes;
    for (size_t i = 0; i < COUNT(alignments); i++) {
        for (size_t size = 1; size < 40 * MIB; size += 1 + size / 3) {
            int flags = alignments[i] | (size % 2 ? NO_THREAD_CACHE : 0);
            void *block = mallocx(size, flags);
            size_t usable = sallocx(block, flags);
            CHECK(is_aligned(block, (size_t)1 << alignments[i]) && usable >= size);
            CHECK(malloc_usable_size(block) == usable && nallocx(size, flags) >= size);
            CHECK(mtpool_owns(block) ? nallocx(size, flags) == usable
                                     : nallocx(size, flags) <= usable);
            CHECK_EQ(xallocx(block, size, 100, flags), usable);
            CHECK_EQ(stats_now().live_bytes, before + usable);
            sdallocx(block, size, flags);
        }
    }
    CHECK_EQ(stats_now().live_bytes, before);
    CHECK(!nallocx(unknown(SIZE_MAX), 0) && !mallocx(unknown(SIZE_MAX), ZERO) && !mallocx(1, 63));
}

CASE(jemalloc, a_zeroed_block_is_zero_in_all_that_it_gains)
{
    for (size_t i = 0; i < COUNT(alignments); i++) {
        int flags = alignments[i] | ZERO;
        size_t usable = 0;
        char *block = nullptr;
        for (size_t size = 1; size < 2 * MIB; size = usable + 1 + size / 2) {
            void *dirty = mallocx(size, alignments[i]);
            dallocx(memset(dirty, 1, sallocx(dirty, 0)), 0);
            block = block ? rallocx(block, size, flags) : mallocx(size, flags);
            CHECK(is_aligned(block, (size_t)1 << alignments[i]) && holds(block, usable, i));
            CHECK(is_zero(block + usable, sallocx(block, 0) - usable));
            fill(block, usable = sallocx(block, 0), i);
        }
        CHECK(!rallocx(block, unknown(SIZE_MAX), flags) && holds(block, usable, i));
        free(realloc(block, 10));
    }
}

CASE(jemalloc, a_named_arena_is_jemallocs_if_that_is_there)
{
    unsigned arena = 0;
    const char *below = getenv("BELOW");
    CHECK((mallctl != nullptr) == (below && strstr(below, "jemalloc")));
    CHECK(!mallctl || mallctl("arenas.create", &arena, &(size_t){sizeof arena}, nullptr, 0) == 0);
    int flags = (int)(arena + 1) << ARENA_SHIFT | NO_THREAD_CACHE;
    size_t before = stats_now().live_bytes;
    void *plain = mallocx(100, 0), *named = mallocx(100, flags);
    fill(plain, 100, 1);
    CHECK(mtpool_owns(plain) && mtpool_owns(named) == !mallctl);
    CHECK(nallocx(100, flags) <= sallocx(named, 0) && xallocx(named, 90, 0, flags) >= 90);
    sdallocx(rallocx(named, 5000, flags), 5000, flags);
    void *moved = rallocx(plain, 200, flags);
    CHECK(holds(moved, 100, 1) && mtpool_owns(moved) == !mallctl);
    dallocx(moved, NO_THREAD_CACHE);
    CHECK_EQ(stats_now().live_bytes, before);
    char destroy[64];
    snprintf(destroy, sizeof destroy, "arena.%u.destroy", arena);
    CHECK(!mallctl || mallctl(destroy, nullptr, nullptr, nullptr, 0) == 0);
}
