/* Knows nothing of mtpool. Loads a plugin when a thread is already running, and unloads it before
 * that thread, which has used it, exits. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

static pthread_barrier_t step;
static bool (*work)(void);
static bool worked;

static void *use_plugin(void *unused)
{
    pthread_barrier_wait(&step);
    worked = work();
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_barrier_init(&step, NULL, 2);
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        pthread_create(&thread, NULL, use_plugin, NULL);
        void *plugin = dlopen(argv[argc - 1], RTLD_NOW);
        if (!plugin) {
            puts(dlerror());
            return 1;
        }
        *(void **)&work = dlsym(plugin, "plugin_work");
        pthread_barrier_wait(&step);
        pthread_barrier_wait(&step);
        dlclose(plugin);
        pthread_barrier_wait(&step);
        pthread_join(thread, NULL);
        printf("%d", worked);
    }
    return 0;
}
