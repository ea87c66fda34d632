/* Forks among more threads than ThreadSanitizer lets one thread hold locks. */
#include <mtpool.h>

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 70 };

static pthread_barrier_t all_here;

static void *allocate_and_wait(void *unused)
{
    mtpool_free(mtpool_alloc(8));
    pthread_barrier_wait(&all_here);
    pthread_barrier_wait(&all_here);
    return unused;
}

int main()
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_here, nullptr, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], nullptr, allocate_and_wait, nullptr) != 0)
            return 1;
    pthread_barrier_wait(&all_here);

    if (fork() == 0) {
        mtpool_free(mtpool_alloc(8));
        _exit(0);
    }
    int status = -1;
    wait(&status);

    pthread_barrier_wait(&all_here);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], nullptr);
    return status != 0;
}
