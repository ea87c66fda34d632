/* Calls exit, which is no cancellation point, with a cancellation pending. */
#include <pthread.h>
#include <stdlib.h>

static void *cancel_and_exit(void *unused)
{
    pthread_cancel(pthread_self());
    exit(0);
    return unused;
}

int main()
{
    pthread_t thread;
    pthread_create(&thread, nullptr, cancel_and_exit, nullptr);
    pthread_join(thread, nullptr);
    _Exit(1);
}
