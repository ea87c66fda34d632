/* Expands every macro of <mtpool.h>, and as C++ uses every class of <mtpool.hpp>. Compiled as each
 * dialect by .ci/steps/header. */
#include <mtpool.h>

/* gcc refuses to force a function into one that is compiled for another processor. */
#if defined(FOR_ANOTHER_PROCESSOR) && defined(__x86_64__)
#define TARGET __attribute__((target("arch=haswell")))
#else
#define TARGET
#endif

struct point {
    double x, y;
};

struct line {
    size_t length;
    struct point points[1];
};

/* C forbids an inline function that is not static to call one that is. */
inline void programs_own_inline_function(size_t size)
{
    mtpool_free(mtpool_alloc(size));
}

TARGET size_t use_every_macro(mtpool_objpool *pool, size_t count);

TARGET size_t use_every_macro(mtpool_objpool *pool, size_t count)
{
    mtpool_stats stats;
    struct point *one = MTPOOL_NEW(struct point);
    struct point *many = MTPOOL_NEW_ARRAY(struct point, count);

    MTPOOL_DELETE(one);
    MTPOOL_DELETE_ARRAY(many, count);
    mtpool_free(MTPOOL_NEW_FLEX(struct line, points, count));
    mtpool_free(mtpool_calloc(3, 8));
    mtpool_free_sized(mtpool_alloc(count), count);
    mtpool_free_aligned_sized(mtpool_aligned_alloc(64, count), 64, count);
    mtpool_objpool_free(pool, mtpool_objpool_alloc(pool));
    mtpool_get_stats(&stats);
    return stats.live_bytes;
}

#ifdef __cplusplus
#include <mtpool.hpp>

template class mtpool::allocator<point>;
template class mtpool::object_pool<point>;

struct heir : mtpool::small_object {
    point where;
};

TARGET void use_every_class(mtpool::object_pool<point> &pool, size_t count)
{
    mtpool::allocator<point> allocator;
    allocator.deallocate(allocator.allocate(count), count);
    pool.destroy(pool.construct());
    delete new heir;
    delete new(std::nothrow) heir;
    delete[] new heir[count];
#if MTPOOL_HAS_MEMORY_RESOURCE
    mtpool::memory_resource()->deallocate(mtpool::memory_resource()->allocate(count), count);
#endif
}
#endif
