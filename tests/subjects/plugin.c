/* The part of plugin_host.c's program that uses mtpool. */
#include <mtpool.h>

bool plugin_work(void);

bool plugin_work(void)
{
    void *block = mtpool_alloc(64);
    bool pooled = mtpool_owns(block);
    mtpool_free(block);
    /* A heap for which the background thread starts. */
    void **chain = NULL;
    for (size_t i = 0; pooled && i < 200000; i++) {
        void **link = mtpool_alloc(128);
        *link = chain;
        chain = link;
    }
    for (void **next; chain; chain = next) {
        next = *chain;
        mtpool_free(chain);
    }
    return pooled;
}
