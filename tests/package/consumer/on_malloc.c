/* A user's program that names nothing of mtpool, so that only malloc can keep the drop-in linked.
 * With MTPOOL_STATS set, a report at exit shows whether it did. */
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Blocks of the C library's own making must be the drop-in's too, or this free would be wrong. */
static void *use_every_size(void *text)
{
    for (size_t size = 16; size < 1 << 24; size *= 2) {
        char *copy = strdup(text);
        char *volatile grown = copy ? realloc(copy, size) : NULL;
        void *volatile zeroed = calloc(1, size);
        void *volatile aligned = aligned_alloc(size, size);
        if (!grown || !zeroed || !aligned || strcmp(grown, text) != 0)
            abort();
        free(grown);
        free(zeroed);
        free(aligned);
    }
    return NULL;
}

int main(void)
{
    static char text[] = "some text";
    static void *volatile kept; /* for a heap profile to show */
    kept = malloc(1 << 20);
    pthread_t thread;
    if (!kept || !mallopt(M_ARENA_MAX, 2))
        return 1;
    if (pthread_create(&thread, NULL, use_every_size, text) != 0)
        return 1;
    pid_t child = fork();
    use_every_size(text);
    if (child == 0)
        _exit(0);
    int status = 1;
    waitpid(child, &status, 0);
    pthread_join(thread, NULL);
    return status != 0;
}
