/* Several threads ask at once for the process's first large block. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { THREADS = 4 };

static void *allocate(void *unused)
{
    static atomic_int arrived;
    for (arrived++; arrived < THREADS;)
        sched_yield();
    void *volatile block = malloc(64 << 10);
    if (!block)
        abort();
    free(block);
    return unused;
}

int main()
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], nullptr, allocate, nullptr) != 0)
            return 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], nullptr);
    return 0;
}
