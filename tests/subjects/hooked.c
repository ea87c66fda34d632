/* A library that holds a mutex across fork, and allocates under it. */
#include "hooked.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t mutex_is_held, fork_has_begun;

static void prepare()
{
    sem_post(&fork_has_begun);
    pthread_mutex_lock(&mutex);
}

static void finish()
{
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void start()
{
    sem_init(&mutex_is_held, 0, 0);
    sem_init(&fork_has_begun, 0, 0);
    pthread_atfork(prepare, finish, finish);
}

static void allocate_much(const struct allocator *allocator)
{
    static void *blocks[20000];
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        blocks[i] = allocator->allocate(48);
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        allocator->release(blocks[i]);
}

static void *work(void *allocator)
{
    pthread_mutex_lock(&mutex);
    sem_post(&mutex_is_held);
    sem_wait(&fork_has_begun);
    allocate_much(allocator);
    pthread_mutex_unlock(&mutex);
    return nullptr;
}

int fork_while_allocating(struct allocator *allocator)
{
    pthread_t thread;
    allocate_much(allocator);
    if (pthread_create(&thread, nullptr, work, allocator) != 0)
        return 1;
    sem_wait(&mutex_is_held);
    if (fork() == 0) {
        allocate_much(allocator);
        _exit(0);
    }
    int status = -1;
    wait(&status);
    pthread_join(thread, nullptr);
    return status != 0;
}
