/* All that the server knows of its allocator. -DON_MALLOC builds it for comparison.
 *
 * Only the store's memory comes from here. MTPOOL_LIMIT therefore caps the data, and libevent,
 * which stays on malloc, can still say so to a client. */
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

#else

#define memory_alloc(size) mtpool_alloc(size)
#define memory_free(block, size) mtpool_free_sized(block, size)
#define memory_report(buffer, size, format) mtpool_format_stats(buffer, size, format)
#define memory_compact(block) mtpool_compact(block)
#define memory_trim() ((void)mtpool_trim())
#define memory_write_profile(file) mtpool_write_profile(file)

#endif

#endif
