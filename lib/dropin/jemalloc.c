/* jemalloc's seven calls for blocks, as one family with malloc's.
 *
 * A program that links jemalloc may make arenas there, and destroy one with all its blocks. So a
 * request that names an arena goes to jemalloc, and its block goes back with its flags. mallctl is
 * left alone, since programs take that name as proof of jemalloc. */
#include "allocate.h"

#include <dlfcn.h>

#pragma GCC visibility push(default)
void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
size_t xallocx(void *block, size_t size, size_t extra, int flags);
size_t sallocx(const void *block, int flags);
void dallocx(void *block, int flags);
void sdallocx(void *block, size_t size, int flags);
size_t nallocx(size_t size, int flags);
#pragma GCC visibility pop

enum { LOG_OF_ALIGNMENT = 0x3f, ZEROED = 0x40, THREAD_CACHE = 0xfff00, ARENA = -0x100000 };

static size_t alignment_in(int flags)
{
    size_t shift = min_size((size_t)(flags & LOG_OF_ALIGNMENT), 8 * sizeof(size_t) - 1);
    return max_size((size_t)1 << shift, MALLOC_ALIGNMENT);
}

/* ---- jemalloc itself ---- */

/* Atomic. Each is NULL until a request has named an arena, and the first is stored last. */
static struct {
    typeof(mallocx) *mallocx;
    typeof(rallocx) *rallocx;
    typeof(xallocx) *xallocx;
    typeof(sallocx) *sallocx;
    typeof(dallocx) *dallocx;
} theirs;

#define LOOK_UP(name)                                                                              \
    __atomic_store_n(&theirs.name, __extension__(typeof(name) *) dlsym(RTLD_NEXT, #name),          \
                     __ATOMIC_RELEASE)

static bool has_found_jemalloc()
{
    return __atomic_load_n(&theirs.mallocx, __ATOMIC_ACQUIRE) != nullptr;
}

static bool names_their_arena(int flags)
{
    static bool has_looked; /* atomic */
    if (likely(!(flags & ARENA)))
        return false;
    if (!__atomic_load_n(&has_looked, __ATOMIC_ACQUIRE)) {
        LOOK_UP(rallocx);
        LOOK_UP(xallocx);
        LOOK_UP(sallocx);
        LOOK_UP(dallocx);
        LOOK_UP(mallocx);
        while (!has_found_jemalloc() && dlerror()) /* the program must not find our failure there */
            continue;
        __atomic_store_n(&has_looked, true, __ATOMIC_RELEASE);
    }
    return has_found_jemalloc();
}

/* Where there is a first level, only the flags tell its blocks from those of an arena. */
static bool is_their_block(const void *block, int flags)
{
    if (likely(!has_found_jemalloc()) || mtpool_owns(block))
        return false;
    return flags & (ARENA | THREAD_CACHE) || (mtpool_get_option(MTPOOL_OPT_MAX_BYTES) == SIZE_MAX &&
                                              !mtpool_get_option(MTPOOL_OPT_FORCE_MALLOC));
}

/* ---- The calls ---- */

size_t nallocx(size_t size, int flags)
{
    /* jemalloc's own blocks hold at least that. */
    return names_their_arena(flags) ? size : mtpool_rounded_size_v3(size, alignment_in(flags));
}

/* All of a zeroed block is zero, so that it stays so where it grows in place. */
ALWAYS_INLINE void *allocate_with(size_t size, int flags)
{
    if (likely(!(flags & ~THREAD_CACHE)))
        return allocate_any_type(size);
    if (names_their_arena(flags))
        return PEEK(theirs.mallocx)(size, flags);
    if (!(flags & ZEROED))
        return allocate_aligned(alignment_in(flags), size);
    size_t rounded = max_size(nallocx(size, flags), size);
    char *block = alignment_in(flags) == MALLOC_ALIGNMENT
                      ? mtpool_hook_calloc(1, rounded)
                      : mtpool_aligned_calloc_v3(alignment_in(flags), rounded, CALLER);
    size_t usable = mtpool_usable_size(block);
    if (unlikely(usable > rounded))
        memset(block + rounded, 0, usable - rounded);
    return block;
}

void *mallocx(size_t size, int flags)
{
    return allocate_with(size, flags);
}

size_t sallocx(const void *block, int flags)
{
    return is_their_block(block, flags) ? PEEK(theirs.sallocx)(block, flags)
                                        : mtpool_usable_size(block);
}

/* A block of ours keeps its size, which the caller has to allow for. */
size_t xallocx(void *block, size_t size, size_t extra, int flags)
{
    return is_their_block(block, flags) ? PEEK(theirs.xallocx)(block, size, extra, flags)
                                        : mtpool_usable_size(block);
}

void *rallocx(void *block, size_t size, int flags)
{
    if (is_their_block(block, flags))
        return PEEK(theirs.rallocx)(block, size, flags);
    size_t old_size = mtpool_usable_size(block), alignment = alignment_in(flags);
    bool may_stay = !names_their_arena(flags);
    if (may_stay && alignment == MALLOC_ALIGNMENT) {
        char *resized = mtpool_hook_realloc(block, size);
        if (resized && flags & ZEROED && mtpool_usable_size(resized) > old_size)
            memset(resized + old_size, 0, mtpool_usable_size(resized) - old_size);
        return resized;
    }
    if (may_stay && (uintptr_t)block % alignment == 0 && nallocx(size, flags) == old_size)
        return block;
    void *moved = allocate_with(size, flags);
    if (moved) {
        memcpy(moved, block, min_size(old_size, sallocx(moved, flags)));
        mtpool_free(block);
    }
    return moved;
}

ALWAYS_INLINE void free_with(void *block, int flags)
{
    if (is_their_block(block, flags))
        PEEK(theirs.dallocx)(block, flags);
    else
        mtpool_free(block);
}

void dallocx(void *block, int flags)
{
    free_with(block, flags);
}

void sdallocx(void *block, size_t, int flags)
{
    free_with(block, flags);
}
