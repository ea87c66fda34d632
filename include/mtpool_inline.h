/* The fast paths: a pop or a push on one of this thread's lists. Include <mtpool.h> instead.
 *
 * Nothing here is for programs to name, but it is compiled into them, so the structs are ABI:
 * a change to any needs a new number in mtpool_front_v2.
 *
 * SPDX-License-Identifier: MIT */
#ifndef MTPOOL_INLINE_H
#define MTPOOL_INLINE_H

#include <string.h>

#ifdef __cplusplus
#define MTPOOL_CAST(T, value) (static_cast<T>(value))
#define MTPOOL_BITS(T, value) (reinterpret_cast<T>(value))
#define MTPOOL_NULL nullptr
#define MTPOOL_INLINE inline __attribute__((__always_inline__))
extern "C" {
#else
#define MTPOOL_CAST(T, value) ((T)(value))
#define MTPOOL_BITS(T, value) ((T)(value))
#define MTPOOL_NULL NULL
/* Not static, which C forbids a program's own inline functions to call. */
#define MTPOOL_INLINE extern inline __attribute__((__gnu_inline__, __always_inline__))
#endif

/* For the functions that a program's own code calls. Before version 13, gcc refuses to inline into
 * a function with another target("arch=..."), and that is an error if inlining is forced. There it
 * is left to choose, and the library exports these names for the calls that it does not inline. */
#if defined(MTPOOL_EXPORT_ENTRIES)
#define MTPOOL_ENTRY inline __attribute__((__gnu_inline__, __visibility__("default")))
#elif defined(__clang__) || __GNUC__ >= 13 || defined(MTPOOL_INSIDE_LIBRARY)
#define MTPOOL_ENTRY MTPOOL_INLINE
#elif defined(__cplusplus)
#define MTPOOL_ENTRY inline
#else
#define MTPOOL_ENTRY extern inline __attribute__((__gnu_inline__, __visibility__("default")))
#endif

#define MTPOOL_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define MTPOOL_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define MTPOOL_SMALL_BYTES 128   /* sizes up to this have list (size + 7) / 8 */
#define MTPOOL_LIST_ALIGNMENT 64 /* a stricter one may need another list than the size's own */
#define MTPOOL_DENSE_BYTES 8256  /* a larger block may have pages that are never touched */
#define MTPOOL_LISTS 86          /* list 0 is always closed; then one for each bucket */
#define MTPOOL_UNIT_SHIFT 16
#define MTPOOL_WINDOW_UNITS (sizeof(void *) == 8 ? 1U << 20 : 1U << 16)

/* A free list: a stack of blocks in the slots from `bottom` up to `top`, with room up to `limit`.
 *
 * A closed list has its bottom above and its limit below every address, so that it is both empty
 * and full. First use, debug mode, forced malloc and a thread that has exited all reach the library
 * that way, with no test of their own. */
struct mtpool_list {
    volatile uintptr_t top;
    /* A copy of the slot under the top, so that a pop has its block after one load and not two.
     * That counts when sizes vary: the processor then holds back each access to a list until it
     * knows where the last block's stores go. */
    void *volatile next;
    uintptr_t bottom, limit;
};

/* The part of a thread's cache that inline code touches. */
struct mtpool_front {
    uint64_t key;                 /* key ^ address is the first word of a free block */
    uintptr_t window_start;       /* the number of the 64 KiB unit that window[0] describes */
    const unsigned char *window;  /* the list of each unit's blocks, or 0 */
    intptr_t ahead;               /* from a freed block to one that is likely to follow */
    size_t small_below;           /* 129 if only small sizes have lists; otherwise 0 */
    const unsigned char *by_size; /* by (size + 7) / 8: the offset of its list, divided by 8 */
    size_t alloc_below;           /* sizes below this have a list */
    size_t free_below;            /* below this, a block's size tells which list it is for */
    size_t lease_count;
    const uintptr_t *leases; /* the offset of each object pool's list; 0 is the closed one */
    __attribute__((__aligned__(32))) struct mtpool_list lists[MTPOOL_LISTS];
};

/* The start of an object pool. */
struct mtpool_objpool_front {
    size_t lease; /* its place in `leases`, or SIZE_MAX if every call needs the library */
};

/* The start of an arena: the room in its chunk. `next` is a multiple of 8, and `end` of 16. */
struct mtpool_arena_front {
    uintptr_t next, end;
};

/* 64 bits on every target, so that no program's data matches a mark by chance. */
typedef uint64_t __attribute__((__may_alias__, __aligned__(8))) mtpool_word;

MTPOOL_API void *mtpool_alloc_slow(size_t size) __attribute__((__malloc__));
MTPOOL_API void mtpool_free_slow(void *block);
MTPOOL_API void mtpool_free_sized_slow(void *block, size_t size);

/* ---- This thread's cache ----
 *
 * The read is volatile, so that no compiler keeps it across a switch of fibers. The offset is the
 * same on every thread, so it is fetched apart, where it can be hoisted. */

#if defined(MTPOOL_NO_INLINE) || !defined(__GLIBC__) || !defined(__LP64__)
#define MTPOOL_HAS_INLINE 0
#elif defined(__x86_64__)
#define MTPOOL_HAS_INLINE 1
MTPOOL_INLINE struct mtpool_front *mtpool_inline_front(void)
{
    uintptr_t offset;
    struct mtpool_front *front;
    __asm__("mov {mtpool_front_v2@gottpoff(%%rip), %0|%0, [rip + mtpool_front_v2@gottpoff]}"
            : "=r"(offset));
    __asm__ __volatile__("mov {%%fs:(%1), %0|%0, fs:[%1]}" : "=r"(front) : "r"(offset));
    return front;
}
#elif defined(__aarch64__)
#define MTPOOL_HAS_INLINE 1
MTPOOL_INLINE struct mtpool_front *mtpool_inline_front(void)
{
    uintptr_t offset;
    struct mtpool_front *front;
    __asm__("adrp %0, :gottprel:mtpool_front_v2\n\t"
            "ldr %0, [%0, #:gottprel_lo12:mtpool_front_v2]"
            : "=r"(offset));
    __asm__ __volatile__("mrs %0, tpidr_el0\n\tldr %0, [%0, %1]" : "=&r"(front) : "r"(offset));
    return front;
}
#else
#define MTPOOL_HAS_INLINE 0
#endif

/* ---- Lists ----
 *
 * No lock and no fence. Another thread may close a list and take its blocks at any moment;
 * lib/cache/reclaim.c says why the order of the accesses below makes that safe. */

/* gcc treats even a relaxed atomic as a barrier, and emits more instructions around it. An aligned
 * word is one access anyway, and the order comes from MTPOOL_PUBLISH. */
#if defined(__clang__) || defined(__SANITIZE_THREAD__)
#define MTPOOL_LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define MTPOOL_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#else
#define MTPOOL_LOAD(place) (place)
#define MTPOOL_STORE(place, value) ((place) = (value))
#endif

/* A release, which the compiler moves no access across in either direction. */
#define MTPOOL_PUBLISH(place, value)                                                               \
    (__atomic_store_n(&(place), value, __ATOMIC_RELEASE), __atomic_signal_fence(__ATOMIC_SEQ_CST))

/* Hides how a value was made, so that the compiler keeps it and does not work it out again. */
#define MTPOOL_KEEP(value) __asm__("" : "+r"(value))

/* The list that lies so many bytes past the first. */
MTPOOL_INLINE struct mtpool_list *mtpool_inline_list_at(struct mtpool_front *front, size_t offset)
{
    uintptr_t moved = MTPOOL_BITS(uintptr_t, front) + offset;
    if (!__builtin_constant_p(offset))
        MTPOOL_KEEP(moved);
    return MTPOOL_BITS(struct mtpool_front *, moved)->lists;
}

MTPOOL_INLINE struct mtpool_list *mtpool_inline_list(struct mtpool_front *front, size_t number)
{
    return mtpool_inline_list_at(front, number * sizeof(struct mtpool_list));
}

/* A table, since a branch between small and larger sizes would mispredict when they are mixed. */
MTPOOL_INLINE size_t mtpool_inline_offset_for(const struct mtpool_front *front, size_t size)
{
    return MTPOOL_CAST(size_t, front->by_size[(size + 7) / 8]) * 8;
}

/* For x86-64, compilers prefetch only to read, unless they are told of a newer processor. Any made
 * since 2006 accepts this instruction. */
MTPOOL_INLINE void mtpool_inline_prefetch_to_write(const void *address)
{
#ifdef __x86_64__
    __asm__("prefetchw {(%0)|[%0]}" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* Blocks of many sizes stream through as many spans at once: more than the processor follows by
 * itself. So where the size is not a constant, a pop or a push prefetches for the next.
 *
 * This pop leaves the free mark in the block. */
MTPOOL_INLINE bool mtpool_inline_pop_marked(struct mtpool_list *list, void **block, bool prefetch)
{
    void *next = MTPOOL_LOAD(list->next);
    uintptr_t top = MTPOOL_LOAD(list->top) - sizeof(void *);
    MTPOOL_KEEP(top);
    MTPOOL_PUBLISH(list->top, top);
    if (MTPOOL_UNLIKELY(top < MTPOOL_LOAD(list->bottom))) {
        MTPOOL_PUBLISH(list->top, top + sizeof(void *));
        return false;
    }
    void *after = MTPOOL_LOAD(MTPOOL_BITS(void **, top)[-1]);
    MTPOOL_STORE(list->next, after);
    if (prefetch)
        mtpool_inline_prefetch_to_write(after);
    if (!next)
        __builtin_unreachable();
    *block = next;
    return true;
}

MTPOOL_INLINE bool mtpool_inline_pop(struct mtpool_list *list, void **block, bool prefetch)
{
    if (!mtpool_inline_pop_marked(list, block, prefetch))
        return false;
    /* Volatile: to a compiler, a constructor overwrites even the bytes that it never touches. */
    *MTPOOL_CAST(volatile mtpool_word *, *block) = 0;
    return true;
}

/* False if the list is full, or if the block is marked free already. */
MTPOOL_INLINE bool mtpool_inline_push(const struct mtpool_front *front, struct mtpool_list *list,
                                      void *block, bool prefetch)
{
    uintptr_t top = MTPOOL_LOAD(list->top);
    uint64_t mark = front->key ^ MTPOOL_BITS(uintptr_t, block);
    if (MTPOOL_UNLIKELY(top >= MTPOOL_LOAD(list->limit)))
        return false;
#ifdef __cplusplus
    /* To a compiler, a destructor leaves the block undefined, and so with no mark to read. */
    __asm__("" : "+m"(*MTPOOL_CAST(mtpool_word *, block)));
#endif
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): NULL has list 0, which is closed */
    if (MTPOOL_UNLIKELY(*MTPOOL_CAST(mtpool_word *, block) == mark))
        return false;
    *MTPOOL_CAST(mtpool_word *, block) = mark;
    *MTPOOL_BITS(void **, top) = block;
    MTPOOL_STORE(list->next, block);
    MTPOOL_PUBLISH(list->top, top + sizeof(void *));
    if (prefetch)
        __builtin_prefetch(MTPOOL_CAST(const char *, block) + front->ahead, 1);
    return true;
}

/* Where only small sizes have lists, arithmetic finds one sooner than the table does. The first
 * test goes the same way for every size that has a list, so it predicts well in either case. */
MTPOOL_INLINE bool mtpool_inline_find_list(struct mtpool_front *front, size_t size,
                                           const size_t *below, struct mtpool_list **list)
{
    size_t offset;
    if (MTPOOL_LIKELY(size < front->small_below))
        offset = (size + 7) / 8 * sizeof **list;
    else if (MTPOOL_LIKELY(size < *below))
        offset = mtpool_inline_offset_for(front, size);
    else
        return false;
    *list = mtpool_inline_list_at(front, offset);
    return true;
}

MTPOOL_INLINE bool mtpool_inline_pop_size(struct mtpool_front *front, size_t size, void **block)
{
    struct mtpool_list *list = MTPOOL_NULL;
    if (__builtin_constant_p(size) && size <= MTPOOL_SMALL_BYTES)
        return mtpool_inline_pop(mtpool_inline_list(front, (size + 7) / 8), block, false);
    return mtpool_inline_find_list(front, size, &front->alloc_below, &list) &&
           mtpool_inline_pop(list, block, true);
}

MTPOOL_INLINE bool mtpool_inline_push_size(struct mtpool_front *front, void *block, size_t size)
{
    struct mtpool_list *list = MTPOOL_NULL;
    if (MTPOOL_UNLIKELY(!block))
        return false;
    if (__builtin_constant_p(size) && size <= MTPOOL_SMALL_BYTES)
        return mtpool_inline_push(front, mtpool_inline_list(front, (size + 7) / 8), block, false);
    return mtpool_inline_find_list(front, size, &front->free_below, &list) &&
           mtpool_inline_push(front, list, block, true);
}

/* 0 for NULL, for a block from malloc, and for any other that the window does not know. */
MTPOOL_INLINE size_t mtpool_inline_list_of(const struct mtpool_front *front, const void *block)
{
    uintptr_t unit = (MTPOOL_BITS(uintptr_t, block) >> MTPOOL_UNIT_SHIFT) - front->window_start;
    return MTPOOL_LIKELY(unit < MTPOOL_WINDOW_UNITS) ? MTPOOL_LOAD(front->window[unit]) : 0;
}

MTPOOL_INLINE bool mtpool_inline_push_any(struct mtpool_front *front, void *block)
{
    size_t number = mtpool_inline_list_of(front, block);
    return mtpool_inline_push(front, mtpool_inline_list(front, number), block, true);
}

MTPOOL_INLINE bool mtpool_inline_find_lease(struct mtpool_front *front, size_t lease,
                                            struct mtpool_list **list)
{
    if (MTPOOL_UNLIKELY(lease >= front->lease_count))
        return false;
    *list = mtpool_inline_list_at(front, front->leases[lease]);
    return true;
}

MTPOOL_INLINE size_t mtpool_inline_lease_of(const void *pool)
{
    return MTPOOL_CAST(const struct mtpool_objpool_front *, pool)->lease;
}

/* ---- Sizes ---- */

/* head + count * size, or SIZE_MAX, which no allocation accepts. */
MTPOOL_ENTRY size_t mtpool_inline_bytes(size_t head, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || __builtin_add_overflow(head, bytes, &bytes))
        return SIZE_MAX;
    return bytes;
}

/* The size as a multiple of the alignment. SIZE_MAX on overflow, or for an alignment that is no
 * power of two. */
MTPOOL_INLINE size_t mtpool_inline_aligned_bytes(size_t alignment, size_t size)
{
    size_t last = (size - (size != 0)) | (alignment - 1);
    return (alignment & (alignment - 1)) != 0 || last == SIZE_MAX ? SIZE_MAX : last + 1;
}

/* Up to MTPOOL_LIST_ALIGNMENT, a block is aligned to every power of two that divides its size. So
 * an aligned request is a plain one for this size, or SIZE_MAX if only the library can serve it. */
MTPOOL_INLINE size_t mtpool_inline_plain_bytes(size_t alignment, size_t size)
{
    return alignment <= MTPOOL_LIST_ALIGNMENT ? mtpool_inline_aligned_bytes(alignment, size)
                                              : SIZE_MAX;
}

/* ---- Arenas ----
 *
 * Both calls fail for size 0, and round any other up to a multiple of 8. */

MTPOOL_INLINE bool mtpool_inline_bump(void *arena, size_t size, void **block)
{
    struct mtpool_arena_front *front = MTPOOL_CAST(struct mtpool_arena_front *, arena);
    size_t last = (size - 1) | 7;
    uintptr_t start = front->next + (front->next & last & 8); /* aligns a multiple of 16 to that */
    if (MTPOOL_UNLIKELY(last >= front->end - start))
        return false;
    front->next = start + last + 1;
    if (!start)
        __builtin_unreachable();
    *block = MTPOOL_BITS(void *, start);
    return true;
}

MTPOOL_INLINE bool mtpool_inline_bump_aligned(void *arena, size_t alignment, size_t size,
                                              void **block)
{
    struct mtpool_arena_front *front = MTPOOL_CAST(struct mtpool_arena_front *, arena);
    size_t last = (size - 1) | 7, room = front->end - front->next;
    size_t gap =
        __builtin_constant_p(alignment) && alignment - 1 < 8 ? 0 : -front->next & (alignment - 1);
    if (MTPOOL_UNLIKELY((alignment & (alignment - 1)) != 0 || gap > room || last >= room - gap))
        return false;
    uintptr_t start = front->next + gap;
    front->next = start + last + 1;
    if (!start)
        __builtin_unreachable();
    *block = MTPOOL_BITS(void *, start);
    return true;
}

/* ---- The calls ---- */

#if MTPOOL_HAS_INLINE

MTPOOL_ENTRY void *mtpool_inline_alloc(size_t size)
{
    void *block = MTPOOL_NULL;
    return mtpool_inline_pop_size(mtpool_inline_front(), size, &block) ? block
                                                                       : mtpool_alloc_slow(size);
}

MTPOOL_ENTRY void *mtpool_inline_aligned_alloc(size_t alignment, size_t size)
{
    void *block = MTPOOL_NULL;
    size_t bytes = mtpool_inline_plain_bytes(alignment, size);
    return mtpool_inline_pop_size(mtpool_inline_front(), bytes, &block)
               ? block
               : mtpool_aligned_alloc(alignment, size);
}

/* Only a size that the compiler knows is cleared better here than in the library. */
MTPOOL_ENTRY void *mtpool_inline_calloc(size_t count, size_t size)
{
    void *block = MTPOOL_NULL;
    size_t bytes = mtpool_inline_bytes(0, count, size);
    return __builtin_constant_p(bytes) && bytes <= MTPOOL_DENSE_BYTES &&
                   mtpool_inline_pop_size(mtpool_inline_front(), bytes, &block)
               ? memset(block, 0, (bytes + 7) / 8 * 8)
               : mtpool_calloc(count, size);
}

MTPOOL_ENTRY void mtpool_inline_free(void *block)
{
    if (!mtpool_inline_push_any(mtpool_inline_front(), block) && block)
        mtpool_free_slow(block);
}

MTPOOL_ENTRY void mtpool_inline_free_sized(void *block, size_t size)
{
    if (!mtpool_inline_push_size(mtpool_inline_front(), block, size))
        mtpool_free_sized_slow(block, size);
}

MTPOOL_ENTRY void mtpool_inline_free_aligned_sized(void *block, size_t alignment, size_t size)
{
    size_t bytes = mtpool_inline_plain_bytes(alignment, size);
    if (!mtpool_inline_push_size(mtpool_inline_front(), block, bytes))
        mtpool_free_aligned_sized(block, alignment, size);
}

MTPOOL_ENTRY void *mtpool_inline_objpool_alloc(mtpool_objpool *pool)
{
    void *object = MTPOOL_NULL;
    struct mtpool_list *list = MTPOOL_NULL;
    return mtpool_inline_find_lease(mtpool_inline_front(), mtpool_inline_lease_of(pool), &list) &&
                   mtpool_inline_pop(list, &object, false)
               ? object
               : mtpool_objpool_alloc(pool);
}

MTPOOL_ENTRY void mtpool_inline_objpool_free(mtpool_objpool *pool, void *object)
{
    struct mtpool_list *list = MTPOOL_NULL;
    struct mtpool_front *front = mtpool_inline_front();
    if (MTPOOL_LIKELY(object) &&
        !(mtpool_inline_find_lease(front, mtpool_inline_lease_of(pool), &list) &&
          mtpool_inline_push(front, list, object, false)))
        mtpool_objpool_free(pool, object);
}

MTPOOL_ENTRY void *mtpool_inline_arena_alloc(mtpool_arena *arena, size_t size)
{
    void *block = MTPOOL_NULL;
    return mtpool_inline_bump(arena, size, &block) ? block : mtpool_arena_alloc(arena, size);
}

MTPOOL_ENTRY void *mtpool_inline_arena_aligned_alloc(mtpool_arena *arena, size_t alignment,
                                                     size_t size)
{
    void *block = MTPOOL_NULL;
    return mtpool_inline_bump_aligned(arena, alignment, size, &block)
               ? block
               : mtpool_arena_aligned_alloc(arena, alignment, size);
}

/* A name without arguments, or in parentheses, still means the exported function. */
#define mtpool_alloc(...) mtpool_inline_alloc(__VA_ARGS__)
#define mtpool_aligned_alloc(...) mtpool_inline_aligned_alloc(__VA_ARGS__)
#define mtpool_calloc(...) mtpool_inline_calloc(__VA_ARGS__)
#define mtpool_free(...) mtpool_inline_free(__VA_ARGS__)
#define mtpool_free_sized(...) mtpool_inline_free_sized(__VA_ARGS__)
#define mtpool_free_aligned_sized(...) mtpool_inline_free_aligned_sized(__VA_ARGS__)
#define mtpool_objpool_alloc(...) mtpool_inline_objpool_alloc(__VA_ARGS__)
#define mtpool_objpool_free(...) mtpool_inline_objpool_free(__VA_ARGS__)
#define mtpool_arena_alloc(...) mtpool_inline_arena_alloc(__VA_ARGS__)
#define mtpool_arena_aligned_alloc(...) mtpool_inline_arena_aligned_alloc(__VA_ARGS__)

#endif

#ifdef __cplusplus
}
#endif

#endif
