/* Expands every macro of <mtpool.h>. Compiled as each dialect of C and C++ by .ci/steps/header. */
#include <mtpool.h>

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

size_t use_every_macro(mtpool_objpool *pool, size_t count);

size_t use_every_macro(mtpool_objpool *pool, size_t count)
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
