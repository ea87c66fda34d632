/* How a case allocates: by mtpool's calls or, with -DDOOR_MALLOC, by malloc's, for the drop-in.
 * Either way it may ask mtpool for statistics, settings and trims. */
#ifndef TESTS_DOOR_H
#define TESTS_DOOR_H

#include <mtpool.h>

#ifdef DOOR_MALLOC
#include <malloc.h>
#include <stdlib.h>
#define door_alloc malloc
#define door_calloc calloc
#define door_realloc realloc
#define door_aligned_alloc aligned_alloc
#define door_free free
#define door_free_sized(block, size) ((void)(size), free(block))
#define door_usable_size malloc_usable_size
/* The live bytes that may be the C library's own. */
#define DOOR_SLACK ((size_t)256 << 10)
#else
#define door_alloc mtpool_alloc
#define door_calloc mtpool_calloc
#define door_realloc mtpool_realloc
#define door_aligned_alloc mtpool_aligned_alloc
#define door_free mtpool_free
#define door_free_sized mtpool_free_sized
#define door_usable_size mtpool_usable_size
#define DOOR_SLACK ((size_t)0)
#endif

#endif
