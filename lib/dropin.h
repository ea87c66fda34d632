/* The contract between libmtpool.so and the drop-in, libmtpool-malloc.so. Not installed. */
#ifndef MTP_DROPIN_H
#define MTP_DROPIN_H

#include <mtpool.h>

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
 * and so learns of the drop-in even when malloc is called before any constructor. */
struct mtpool_dropin {
    size_t max_bytes; /* the default of MTPOOL_MAX_BYTES */
    /* Finds the next malloc in line. Called at the first use of the first level, with no lock
     * held, perhaps by several threads at once. */
    void (*find_next)(struct mtpool_malloc *next);
};

MTPOOL_API extern const struct mtpool_dropin mtpool_dropin_v1;

/* The library's constructor, which the drop-in runs ahead of its turn. */
MTPOOL_API void mtpool_load_v1(void);

#endif
