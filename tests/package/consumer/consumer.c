/* A user's program, built outside the checkout against an installed mtpool. It takes an inline
 * path, an exported function and a second thread, and says which of the first two it got. */
#include <mtpool.h>
#include <pthread.h>
#include <stdio.h>

static void *free_elsewhere(void *block)
{
    mtpool_free(block);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    mtpool_stats stats;
    void *block = mtpool_alloc(40);

    if (!mtpool_owns(block) || pthread_create(&thread, NULL, free_elsewhere, block) != 0)
        return 1;
    pthread_join(thread, NULL);
    mtpool_get_stats(&stats);
    printf("inline=%d live_bytes=%zu\n", MTPOOL_HAS_INLINE, stats.live_bytes);
    return 0;
}
