/* Knows nothing of mtpool. Loads a plugin when a thread is already running, and unloads it before
 * that thread, which has used it, exits. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static pthread_barrier_t step;
static bool (*work)();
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
    pthread_barrier_init(&step, nullptr, 2);
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        pthread_create(&thread, nullptr, use_plugin, nullptr);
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
        pthread_join(thread, nullptr);
        printf("%d", worked);
    }
    return 0;
}
