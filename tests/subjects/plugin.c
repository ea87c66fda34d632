/* The part of plugin_host.c's program that uses mtpool. */
#include <mtpool.h>

bool plugin_work();
void plugin_keep_a_block();

void plugin_keep_a_block()
{
    *(char *)mtpool_alloc(8) = 1;
}

bool plugin_work()
{
    void *block = mtpool_alloc(64);
    bool pooled = mtpool_owns(block);
    mtpool_free(block);
    /* A heap for which the background thread starts. */
    void **chain = nullptr;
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
