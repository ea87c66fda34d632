/* The part of plugin_host.c's program that uses mtpool. */
#include <mtpool.h>

bool plugin_work();
void plugin_keep_a_block();

static void use_and_free(size_t count)
{
    void **chain = nullptr;
    for (size_t i = 0; i < count; i++) {
        void **link = mtpool_alloc(128);
        *link = chain;
        chain = link;
    }
    for (void **next; chain; chain = next) {
        next = *chain;
        mtpool_free(chain);
    }
}

void plugin_keep_a_block()
{
    use_and_free(20000);
    *(char *)mtpool_alloc(8) = 1;
}

bool plugin_work()
{
    void *block = mtpool_alloc(64);
    bool pooled = mtpool_owns(block);
    mtpool_free(block);
    use_and_free(200000); /* a heap for which the background thread starts */
    return pooled;
}
