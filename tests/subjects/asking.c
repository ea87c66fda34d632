/* Exits while other threads ask a shared object's copy of the library about an address. */
#include <mtpool.h>

#include <pthread.h>
#include <semaphore.h>

enum { ASKERS = 4 };

static sem_t has_asked;

static void *keep_asking(void *address)
{
    sem_post(&has_asked);
    for (;;)
        (void)mtpool_owns(address);
    return nullptr;
}

int main()
{
    void *block = (mtpool_alloc)(64);
    sem_init(&has_asked, 0, 0);
    for (int i = 0; i < ASKERS; i++)
        pthread_create(&(pthread_t){}, nullptr, keep_asking, block);
    for (int i = 0; i < ASKERS; i++)
        sem_wait(&has_asked);
    (mtpool_free)(block);
    return 0;
}
