/* A correct program whose threads allocate and exit. */
#include <mtpool.h>

#include <pthread.h>

static void *work(void *inherited)
{
    mtpool_free(inherited);
    for (size_t size = 8; size < 300; size += 8)
        mtpool_free(mtpool_calloc(1, size));
    return mtpool_alloc(40);
}

int main()
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        if (pthread_create(&threads[i], nullptr, work, mtpool_alloc(24)) != 0)
            return 1;
    for (int i = 0; i < 3; i++) {
        void *result;
        pthread_join(threads[i], &result);
        mtpool_free(result);
    }
    return 0;
}
