/* mtpool: an allocator for threaded servers. The manual is mtpool(3).
 *
 * There is no set-up call. Any thread may free any block. Every call is thread-safe and safe
 * across fork; like malloc, none is for signal handlers.
 *
 * SPDX-License-Identifier: MIT */
#ifndef MTPOOL_H
#define MTPOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MTPOOL_VERSION_MAJOR 0
#define MTPOOL_VERSION_MINOR 3
#define MTPOOL_VERSION_PATCH 0
#define MTPOOL_VERSION "0.3.0"

#define MTPOOL_API __attribute__((__visibility__("default")))
#define MTPOOL_ALLOCATES MTPOOL_API __attribute__((__malloc__, __warn_unused_result__))

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Blocks ----
 *
 * A block is aligned for any type, or array of it, whose size was asked for. Size 0 gives a unique
 * block. Failure is NULL with ENOMEM, or EINVAL for an alignment that is not a power of two. */

MTPOOL_ALLOCATES void *mtpool_alloc(size_t size);
/* Never calls the out-of-memory handler: for use under a lock that the handler takes. */
MTPOOL_ALLOCATES void *mtpool_try_alloc(size_t size);
MTPOOL_ALLOCATES void *mtpool_calloc(size_t count, size_t size);
MTPOOL_ALLOCATES void *mtpool_aligned_alloc(size_t alignment, size_t size);
MTPOOL_ALLOCATES char *mtpool_strdup(const char *text);
/* Leaves the old block whole when it fails. */
MTPOOL_API void *mtpool_realloc(void *block, size_t size);

/* A free takes NULL, never fails and keeps errno. The sized ones are the fastest, and take any
 * size from the one last asked for up to the usable size. */
MTPOOL_API void mtpool_free(void *block);
MTPOOL_API void mtpool_free_sized(void *block, size_t size);
MTPOOL_API void mtpool_free_aligned_sized(void *block, size_t alignment, size_t size);

/* Returns how many blocks it got. */
MTPOOL_API size_t mtpool_alloc_batch(size_t size, size_t count, void **blocks);
MTPOOL_API void mtpool_free_batch(size_t size, size_t count, void **blocks);

MTPOOL_API size_t mtpool_usable_size(const void *block);
/* What a request rounds up to. */
MTPOOL_API size_t mtpool_good_size(size_t size);
/* Whether the address is in the pool's chunks: false for blocks that came from malloc. */
MTPOOL_API bool mtpool_owns(const void *address);

/* For other libraries' allocator hooks: always 16-byte aligned. Freed by mtpool_free. */
MTPOOL_ALLOCATES void *mtpool_hook_malloc(size_t size);
MTPOOL_ALLOCATES void *mtpool_hook_calloc(size_t count, size_t size);
MTPOOL_API void *mtpool_hook_realloc(void *block, size_t size);

/* Typed blocks, aligned for T. Each argument is evaluated once. */
#define MTPOOL_NEW(T) MTPOOL_NEW_ARRAY(T, 1)
#define MTPOOL_NEW_ARRAY(T, n)                                                                     \
    MTPOOL_CAST(__typeof__(T) *,                                                                   \
                mtpool_aligned_alloc(__alignof__(T), mtpool_inline_bytes(0, (n), sizeof(T))))
#define MTPOOL_DELETE(p) MTPOOL_DELETE_ARRAY(p, 1)
#define MTPOOL_DELETE_ARRAY(p, n)                                                                  \
    mtpool_free_aligned_sized((p), __alignof__(__typeof__(*(p))),                                  \
                              mtpool_inline_bytes(0, (n), sizeof(__typeof__(*(p)))))
/* A struct that ends in a flexible array of n elements. Freed by mtpool_free. */
#define MTPOOL_NEW_FLEX(T, member, n)                                                              \
    MTPOOL_CAST(__typeof__(T) *,                                                                   \
                mtpool_aligned_alloc(                                                              \
                    __alignof__(T),                                                                \
                    mtpool_inline_bytes(sizeof(T), (n),                                            \
                                        sizeof(MTPOOL_CAST(__typeof__(T) *, NULL)->member[0]))))

/* ---- Running out ---- */

/* Runs on the failing thread with no lock of the allocator held. True means try again. It may
 * allocate, free and throw, but not longjmp. */
typedef bool (*mtpool_oom_handler)(size_t size);

/* Returns the old handler. */
MTPOOL_API mtpool_oom_handler mtpool_set_oom_handler(mtpool_oom_handler handler);

/* ---- Giving back ----
 *
 * An ordinary program needs neither: an exited thread's blocks are reused, and free pages go back
 * by themselves. */

/* Returns this thread's cached blocks to the pool. */
MTPOOL_API void mtpool_thread_flush(void);
/* Does so for every thread, then gives all free pages to the system. Returns their bytes. */
MTPOOL_API size_t mtpool_trim(void);
/* Moves a block out of a sparse span if that helps, and returns where it is now. Never fails. */
MTPOOL_API __attribute__((__warn_unused_result__)) void *mtpool_compact(void *block);

/* ---- Settings ----
 *
 * MTPOOL_OPT_X overrides the environment variable MTPOOL_X. Switches are 0 or 1. */

typedef enum mtpool_option {
    MTPOOL_OPT_BATCH,          /* blocks per refill and flush, up to 4096; 0 follows demand */
    MTPOOL_OPT_CACHE_BYTES,    /* once set, a cap on all threads' caches together */
    MTPOOL_OPT_LIMIT,          /* cap on live_bytes + cached_bytes; 0 is none */
    MTPOOL_OPT_MAX_BYTES,      /* largest size that the pool serves, or SIZE_MAX; fixed at start */
    MTPOOL_OPT_SHARDS,         /* locks that the pool is split into; fixed at start */
    MTPOOL_OPT_HUGEPAGES,      /* ask for transparent huge pages once the heap is large */
    MTPOOL_OPT_FORCE_MALLOC,   /* send everything to malloc; fixed at start */
    MTPOOL_OPT_DEBUG,          /* check every call; fixed at start */
    MTPOOL_OPT_TRACE,          /* a line on stderr for each slow-path event */
    MTPOOL_OPT_STATS,          /* the mtpool_format of a report at exit; 0 is none */
    MTPOOL_OPT_RETAIN,         /* most bytes kept in free pages; SIZE_MAX is auto */
    MTPOOL_OPT_BACKGROUND,     /* a thread gives idle memory back; SIZE_MAX is auto */
    MTPOOL_OPT_SYSCALLS,       /* 1 makes only the basic system calls; fixed at start */
    MTPOOL_OPT_PROFILE,        /* mean bytes between samples of the heap profile; 0 is off */
    MTPOOL_OPT_REPORT_SECONDS, /* write the reports this often; 0 is only at exit */
    MTPOOL_OPT_RESIDENT_LIMIT  /* cap on committed_bytes + first_level_bytes; 0 is none */
} mtpool_option;

/* Returns 0, EINVAL, or EBUSY for a setting that the first allocation has fixed. */
MTPOOL_API int mtpool_set_option(mtpool_option option, size_t value);
MTPOOL_API size_t mtpool_get_option(mtpool_option option);
/* The batch of the bucket that serves `size`; a count of 0 follows demand. Returns 0 or EINVAL. */
MTPOOL_API int mtpool_set_batch(size_t size, size_t count);

/* ---- Statistics ----
 *
 * Exact whenever no other thread is inside a call. */

typedef struct mtpool_stats {
    size_t live_bytes;           /* held by the program, at usable size */
    size_t first_level_bytes;    /* the part of that which came from malloc */
    size_t cached_bytes;         /* free, in threads' caches */
    size_t committed_bytes;      /* the pool's pages, in use or not yet given back */
    size_t peak_committed_bytes; /* the most that has been */
    size_t threads;              /* threads that have a cache */
    size_t refills;              /* batches taken from the pool */
    size_t flushes;              /* batches returned to it */
    size_t lock_waits;           /* times that a shard's lock was found held */
    size_t oom_calls;            /* calls of the out-of-memory handler */
    size_t failures;             /* requests that ended in ENOMEM */
    size_t retained_bytes;       /* free pages not yet given back: part of committed_bytes */
    size_t released_bytes;       /* pages given back to the system, ever */
    size_t sleeps;               /* times that a thread slept in the library */
    size_t caches_taken;         /* times that another thread emptied a thread's cache */
} mtpool_stats;

typedef enum mtpool_format {
    MTPOOL_FORMAT_TEXT = 1,
    MTPOOL_FORMAT_JSON,
    MTPOOL_FORMAT_PROMETHEUS
} mtpool_format;

/* Fills `size` bytes, so that a program keeps working when fields are added. */
MTPOOL_API void mtpool_get_stats_sized(mtpool_stats *stats, size_t size);
#define mtpool_get_stats(stats) mtpool_get_stats_sized((stats), sizeof(mtpool_stats))

/* As snprintf: returns the length of the whole report, and writes what fits. */
MTPOOL_API size_t mtpool_format_stats(char *buffer, size_t size, mtpool_format format);

/* Writes MTPOOL_PROFILE's samples of the live heap, for pprof. Returns 0 or an errno value. */
MTPOOL_API int mtpool_write_profile(int fd);

/* ---- Object pools ---- */

typedef struct mtpool_objpool mtpool_objpool;

typedef struct mtpool_objpool_config {
    size_t size, alignment;                         /* alignment 0 is the natural one */
    size_t initial;                                 /* objects reserved and paged in at creation */
    size_t max;                                     /* most objects live at once; 0 is unbounded */
    bool (*construct)(void *object, void *context); /* optional, at every alloc; false fails it */
    void (*destruct)(void *object, void *context);  /* optional, at every free */
    void *context;
} mtpool_objpool_config;

/* NULL with EINVAL for a bad configuration, or with ENOMEM. */
MTPOOL_API mtpool_objpool *mtpool_objpool_create(const mtpool_objpool_config *config);
/* NULL with EAGAIN at `max`, with ENOMEM, or with the errno that a failed `construct` left. */
MTPOOL_API void *mtpool_objpool_alloc(mtpool_objpool *pool);
MTPOOL_API void mtpool_objpool_free(mtpool_objpool *pool, void *object);
/* Frees without calling `destruct`: for an object whose set-up failed after it was allocated. */
MTPOOL_API void mtpool_objpool_discard(mtpool_objpool *pool, void *object);
MTPOOL_API size_t mtpool_objpool_count(const mtpool_objpool *pool);
/* These two free every live object. No other thread may use the pool meanwhile. */
MTPOOL_API void mtpool_objpool_reset(mtpool_objpool *pool);
MTPOOL_API void mtpool_objpool_destroy(mtpool_objpool *pool);

/* ---- Arenas ----
 *
 * An arena hands out blocks of any size, and frees them all at once. One thread uses it at a time.
 * Blocks are aligned, and calls fail, as above; a failure leaves the arena usable. */

/* Not marked as malloc is, or a compiler would assume that a reset leaves their blocks alone. */
#define MTPOOL_CUTS MTPOOL_API __attribute__((__warn_unused_result__))

typedef struct mtpool_arena mtpool_arena;

/* A point to rewind to. Its fields are the library's. */
typedef struct mtpool_arena_mark {
    const mtpool_arena *arena;
    uintptr_t next, end;
    uint64_t chunk;
    size_t cleanups;
} mtpool_arena_mark;

/* `limit` is the most that it may hold, or 0. Reaching that does not call the handler. */
MTPOOL_API mtpool_arena *mtpool_arena_create(size_t limit);
/* These two run the cleanups, and free every block. The second takes NULL. */
MTPOOL_API void mtpool_arena_reset(mtpool_arena *arena);
MTPOOL_API void mtpool_arena_destroy(mtpool_arena *arena);
/* What it holds, as its limit counts. */
MTPOOL_API size_t mtpool_arena_bytes(const mtpool_arena *arena);

MTPOOL_CUTS void *mtpool_arena_alloc(mtpool_arena *arena, size_t size);
MTPOOL_CUTS void *mtpool_arena_aligned_alloc(mtpool_arena *arena, size_t alignment, size_t size);
MTPOOL_CUTS void *mtpool_arena_calloc(mtpool_arena *arena, size_t count, size_t size);
/* The last block grows in place. Leaves the old block whole when it fails. */
MTPOOL_API void *mtpool_arena_realloc(mtpool_arena *arena, void *block, size_t old_size,
                                      size_t size);
MTPOOL_CUTS char *mtpool_arena_strdup(mtpool_arena *arena, const char *text);
MTPOOL_CUTS __attribute__((__format__(__printf__, 2, 3))) char *
mtpool_arena_printf(mtpool_arena *arena, const char *format, ...);

#define MTPOOL_ARENA_NEW(arena, T) MTPOOL_ARENA_NEW_ARRAY(arena, T, 1)
#define MTPOOL_ARENA_NEW_ARRAY(arena, T, n)                                                        \
    MTPOOL_CAST(__typeof__(T) *,                                                                   \
                mtpool_arena_aligned_alloc((arena), __alignof__(T),                                \
                                           mtpool_inline_bytes(0, (n), sizeof(T))))

/* Cleanups run newest first, before any block is freed. Returns 0 or ENOMEM. */
MTPOOL_API int mtpool_arena_defer(mtpool_arena *arena, void (*cleanup)(void *), void *context);
MTPOOL_API mtpool_arena_mark mtpool_arena_save(const mtpool_arena *arena);
/* Cleans up and frees what came after the mark. That mark stays good, and later ones do not. */
MTPOOL_API void mtpool_arena_rewind(mtpool_arena *arena, mtpool_arena_mark mark);

#ifdef __cplusplus
}
#endif

#include "mtpool_inline.h"

#endif
