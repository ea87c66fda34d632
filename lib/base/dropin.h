/* The contract between the library and the drop-in. Not installed. */
#ifndef MTP_DROPIN_H
#define MTP_DROPIN_H

#include "base.h"

/* The allocator beneath the pool. */
struct mtpool_malloc {
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
    void (*free)(void *block);
    size_t (*malloc_usable_size)(void *block);
};

/* Defined by the drop-in alone, where `malloc` is mtpool itself. The library refers to it weakly,
 * and so learns of the drop-in even when malloc is called before any constructor.
 *
 * Finds the next malloc in line, or returns false in a static program, which has none. Called with
 * no lock held, perhaps by several threads at once. */
MTPOOL_API __attribute__((weak)) bool mtpool_find_next_malloc_v2(struct mtpool_malloc *next);

/* Defined by the shared drop-in alone: whether this thread is in a callback of dl_iterate_phdr. */
MTPOOL_API __attribute__((weak)) bool mtpool_holds_loaders_lock_v2();

static inline bool is_under_dropin()
{
    return mtpool_find_next_malloc_v2 != nullptr;
}

/* mtpool_hook_malloc for a request whose pop has failed. A heap profile starts at `caller`. */
MTPOOL_API void *mtpool_malloc_slow_v2(size_t size, const void *caller);
/* The other two hooks. It matters whether `caller` is the loader: see observe/quiet_thread.c. */
MTPOOL_API void *mtpool_calloc_v3(size_t count, size_t size, const void *caller);
MTPOOL_API void *mtpool_realloc_v3(void *block, size_t size, const void *caller);

/* For jemalloc's calls. `alignment` is a power of two. The second is the least that a block of such
 * a request can hold, or 0 if there can be none. */
MTPOOL_API void *mtpool_aligned_calloc_v3(size_t alignment, size_t size, const void *caller);
MTPOOL_API size_t mtpool_rounded_size_v3(size_t size, size_t alignment);

/* MTPOOL_OPT_RETAIN for a program that has turned trimming off. */
constexpr size_t RETAIN_EVERYTHING = SIZE_MAX - 1;

/* A pop for any type. It looks up the size rounded up to 16, less one, which has the same list and
 * cannot overflow. Fails for size 0. */
ALWAYS_INLINE bool pop_for_malloc(struct mtpool_front *front, size_t size, void **block)
{
    size_t last = (size - 1) | (MALLOC_ALIGNMENT - 1);
    return likely(last < front->alloc_below) &&
           mtpool_inline_pop(mtpool_inline_list_at(front, mtpool_inline_offset_for(front, last)),
                             block, true);
}

#endif
