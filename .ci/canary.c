/* Planted faults, one for each checking tool, which the tool must report. Without a fault it
 * checks that the build under test really runs the pool, and has not turned to malloc. */
#include <limits.h>
#include <mtpool.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static void *increment(void *counter)
{
    ++*(volatile int *)counter;
    return nullptr;
}

static void race()
{
    pthread_t thread;
    int *counter = mtpool_calloc(1, sizeof *counter);
    pthread_create(&thread, nullptr, increment, counter);
    increment(counter);
    pthread_join(thread, nullptr);
}

/* The bad write is the library's, so this is caught only if the library is instrumented. */
static void overflow()
{
    void **one_slot = malloc(sizeof *one_slot);
    mtpool_alloc_batch(8, 2, one_slot);
    free(one_slot);
}

static void undefined()
{
    volatile int most = INT_MAX;
    most = most + 1;
}

int main(int argc, char **argv)
{
    const char *fault = argc > 1 ? argv[1] : "";
    if (strcmp(fault, "race") == 0)
        race();
    if (strcmp(fault, "overflow") == 0)
        overflow();
    if (strcmp(fault, "undefined") == 0)
        undefined();
    return !mtpool_owns(mtpool_alloc(8));
}
