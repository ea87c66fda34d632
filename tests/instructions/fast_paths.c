/* Each path_* function is one fast path, for callgrind to count: see .ci/steps/instructions.
 * The cache is warmed first, so that every one of the CALLS calls hits. */
#include <mtpool.h>

#define PATH(type, name, ...)                                                                      \
    type path_##name(__VA_ARGS__) __attribute__((noinline));                                       \
    type path_##name(__VA_ARGS__)

enum { CALLS = 1000, SIZE = 48 };

PATH(void *, alloc_constant_size, void)
{
    return mtpool_alloc(SIZE);
}

PATH(void *, alloc_variable_size, size_t size)
{
    return mtpool_alloc(size);
}

PATH(void, free_constant_size, void *block)
{
    mtpool_free_sized(block, SIZE);
}

PATH(void, free_variable_size, void *block, size_t size)
{
    mtpool_free_sized(block, size);
}

PATH(void, free_unsized, void *block)
{
    mtpool_free(block);
}

PATH(void *, objpool_alloc, mtpool_objpool *pool)
{
    return mtpool_objpool_alloc(pool);
}

PATH(void, objpool_free, mtpool_objpool *pool, void *object)
{
    mtpool_objpool_free(pool, object);
}

PATH(void *, exported_alloc, size_t size)
{
    return (mtpool_alloc)(size);
}

PATH(void, exported_free_sized, void *block, size_t size)
{
    (mtpool_free_sized)(block, size);
}

PATH(void, exported_free, void *block)
{
    (mtpool_free)(block);
}

int main()
{
    volatile size_t size = SIZE;
    mtpool_objpool *pool = mtpool_objpool_create(&(mtpool_objpool_config){.size = SIZE});
    void *block = mtpool_alloc(SIZE);
    if (!pool || !mtpool_owns(block))
        return 1;
    mtpool_free(block);
    for (int i = 0; i < CALLS; i++)
        mtpool_objpool_free(pool, mtpool_objpool_alloc(pool));

    for (int i = 0; i < CALLS; i++) {
        path_free_constant_size(path_alloc_constant_size());
        path_free_variable_size(path_alloc_variable_size(size), size);
        path_free_unsized(mtpool_alloc(SIZE));
        path_objpool_free(pool, path_objpool_alloc(pool));
        path_exported_free_sized(path_exported_alloc(size), size);
        path_exported_free(mtpool_alloc(SIZE));
    }
    mtpool_objpool_destroy(pool);
    return 0;
}
