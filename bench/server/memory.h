/* All that the server knows of its allocator. -DON_MALLOC builds it for comparison.
 *
 * Only the store's memory, and each request's temporaries, come from here. MTPOOL_LIMIT therefore
 * caps the data, and libevent, which stays on malloc, can still say so to a client. */
#ifndef KV_MEMORY_H
#define KV_MEMORY_H

#include <mtpool.h>

#ifdef ON_MALLOC

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define memory_alloc(size) malloc(size)
#define memory_free(block, size) ((void)(size), free(block))
#define memory_report(buffer, size, format)                                                        \
    ((void)(format), (size_t)snprintf(buffer, size, "on malloc\n"))
#define memory_compact(block) (block)
#define memory_trim() ((void)0)
#define memory_write_profile(file) ((void)(file), ENOTSUP)

/* A request has one temporary, which it may resize. */
typedef struct {
    void *block;
} scratch;

static inline void *scratch_resize(scratch *from, void *block, size_t, size_t size)
{
    block = realloc(block, size);
    return block ? from->block = block : nullptr;
}

#define scratch_create() ((scratch *)calloc(1, sizeof(scratch)))
#define scratch_reset(from) (free((from)->block), (from)->block = nullptr)

#else

#define memory_alloc(size) mtpool_alloc(size)
#define memory_free(block, size) mtpool_free_sized(block, size)
#define memory_report(buffer, size, format) mtpool_format_stats(buffer, size, format)
#define memory_compact(block) mtpool_compact(block)
#define memory_trim() ((void)mtpool_trim())
#define memory_write_profile(file) mtpool_write_profile(file)

typedef mtpool_arena scratch;

#define scratch_create() mtpool_arena_create(0)
#define scratch_resize(from, block, old_size, size)                                                \
    mtpool_arena_realloc(from, block, old_size, size)
#define scratch_reset(from) mtpool_arena_reset(from)

#endif

#endif
