/* The part of plugin_host.c's program that uses mtpool. */
#include <mtpool.h>

bool plugin_work(void);

bool plugin_work(void)
{
    void *block = mtpool_alloc(64);
    bool pooled = mtpool_owns(block);
    mtpool_free(block);
    return pooled;
}
