/* The door: how a workload reaches the allocator that its program was compiled for.
 *
 * Every call is direct, and inline where the allocator allows it. The peers' functions are weak
 * references that the runner satisfies with LD_PRELOAD, so the build needs none of the peers, and
 * one program serves every version of one. */
#ifndef BENCH_DOOR_H
#define BENCH_DOOR_H

#include <stdlib.h>

#include "harness.h"

#define PEER __attribute__((weak))

/* door_alloc, door_calloc and door_free take sizes up to 128, and their _any twins take all.
 * DOOR_SYMBOL is a function of the allocator. */
#if defined(DOOR_MTPOOL) || defined(DOOR_MTPOOL_UNSIZED)
#include <mtpool.h>
#define DOOR_SYMBOL mtpool_alloc_slow
#define door_owns(block) mtpool_owns(block)
#define door_alloc(size) mtpool_alloc(size)
#ifdef DOOR_MTPOOL
#define door_free(block, size) mtpool_free_sized(block, size)
#else
#define door_free(block, size) ((void)(size), mtpool_free(block))
#endif
#define door_alloc_any(size) mtpool_alloc(size)
#define door_free_any(block) mtpool_free(block)
#define door_calloc(size) mtpool_calloc(1, size)
#define door_realloc(block, size) mtpool_realloc(block, size)
#define door_aligned_alloc(alignment, size) mtpool_aligned_alloc(alignment, size)
#define door_alloc_batch(size, count, blocks) mtpool_alloc_batch(size, count, blocks)
#define door_free_batch(size, count, blocks) mtpool_free_batch(size, count, blocks)

#elif defined(DOOR_MI) || defined(DOOR_MI_SMALL)
PEER void *mi_malloc(size_t size);
PEER void *mi_malloc_small(size_t size);
PEER void *mi_zalloc(size_t size);
PEER void *mi_zalloc_small(size_t size);
PEER void *mi_realloc(void *block, size_t size);
PEER void *mi_malloc_aligned(size_t size, size_t alignment);
PEER void mi_free(void *block);
PEER void mi_free_small(void *block);
#define door_alloc(size) mi_malloc_small(size)
#ifdef DOOR_MI
#define DOOR_SYMBOL mi_free
#define door_free(block, size) ((void)(size), mi_free(block))
#else
#define DOOR_SYMBOL mi_free_small
#define door_free(block, size) ((void)(size), mi_free_small(block))
#endif
#define door_alloc_any(size) mi_malloc(size)
#define door_free_any(block) mi_free(block)
#define door_calloc(size) mi_zalloc_small(size)
#define door_calloc_any(size) mi_zalloc(size)
#define door_realloc(block, size) mi_realloc(block, size)
#define door_aligned_alloc(alignment, size) mi_malloc_aligned(size, alignment)

#elif defined(DOOR_SDALLOCX)
PEER void sdallocx(void *block, size_t size, int flags);
#define DOOR_SYMBOL sdallocx
#define door_alloc(size) malloc(size)
#define door_free(block, size) sdallocx(block, size, 0)

#elif defined(DOOR_TC_SIZED)
PEER void tc_free_sized(void *block, size_t size);
#define DOOR_SYMBOL tc_free_sized
#define door_alloc(size) malloc(size)
#define door_free(block, size) tc_free_sized(block, size)

#elif defined(DOOR_FLOOR)
#include "floor.h"
#define DOOR_SYMBOL floor_grow
#define door_alloc(size) floor_alloc(size)
#define door_free(block, size) floor_free(block, size)
#define door_mark() floor_mark()
#define door_rewind() floor_rewind()

#else
#define DOOR_SYMBOL malloc
#define door_alloc(size) malloc(size)
#define door_free(block, size) ((void)(size), free(block))
#endif

#ifndef door_alloc_any
#define door_alloc_any(size) malloc(size)
#define door_free_any(block) free(block)
#define door_calloc(size) calloc(1, size)
#define door_realloc(block, size) realloc(block, size)
#define door_aligned_alloc(alignment, size) aligned_alloc(alignment, size)
#endif

#ifndef door_calloc_any
#define door_calloc_any(size) door_calloc(size)
#endif

#ifndef door_owns
#define door_owns(block) true
#endif

/* Hints that only the floor takes: the blocks allocated since the mark may be handed out again. */
#ifndef door_mark
#define door_mark() ((void)0)
#define door_rewind() ((void)0)
#endif

#ifndef door_alloc_batch
INLINE size_t door_alloc_batch(size_t size, size_t count, void **blocks)
{
    size_t got = 0;
    while (got < count && (blocks[got] = door_alloc(size)))
        got++;
    return got;
}

INLINE void door_free_batch(size_t size, size_t count, void **blocks)
{
    for (size_t i = 0; i < count; i++)
        door_free(blocks[i], size);
}
#endif

/* Checks a fresh block as a program would, and writes both of its ends. The empty asm lets the
 * address escape, so that the compiler cannot remove the call. */
INLINE void *written(void *block, size_t size, uintptr_t first_word)
{
    if (__builtin_expect(!block, 0))
        fail("out of memory");
    __asm__ volatile("" : : "r"(block));
    ((char *)block)[size - 1] = 1;
    *(uintptr_t *)block = first_word;
    return block;
}

INLINE void *new_block(size_t size, uintptr_t first_word)
{
    return written(door_alloc(size), size, first_word);
}

/* Reads a block's first word, frees the block, and returns the word. */
INLINE uintptr_t consume(void *block, size_t size)
{
    uintptr_t first_word = *(uintptr_t *)block;
    door_free(block, size);
    return first_word;
}

#endif
