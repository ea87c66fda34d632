/* Unloads a plugin while another thread is in its handler for that thread's exit. Or, with a second
 * argument, for a fork. The plugin keeps a block, and so its heap. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Far more than any other wait of the library's takes. */
constexpr long NAPS = 200;

static void (*keep_a_block)();
static typeof(pthread_mutex_unlock) *unlock;
static sem_t is_in_handler;
static atomic_bool is_unloaded;
static thread_local bool is_next_call_the_handlers;

static long naps_of_first_thread()
{
    static const char label[] = "\nvoluntary_ctxt_switches:";
    char text[8192] = "";
    int file = open("/proc/self/status", O_RDONLY);
    if (read(file, text, sizeof text - 1) <= 0)
        _exit(2);
    close(file);
    return strtol(strstr(text, label) + strlen(label), nullptr, 10);
}

/* Both handlers call this. It holds them up until dlclose is plainly waiting, or has returned. */
int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    if (is_next_call_the_handlers) {
        is_next_call_the_handlers = false;
        long naps = naps_of_first_thread();
        sem_post(&is_in_handler);
        while (!is_unloaded && naps_of_first_thread() < naps + NAPS)
            sched_yield();
    }
    return unlock(mutex);
}

static void *use_plugin(void *forks)
{
    keep_a_block();
    is_next_call_the_handlers = true;
    if (forks && fork() == 0)
        _exit(0);
    return nullptr;
}

int main(int, char **argv)
{
    alarm(30);
    *(void **)&unlock = dlsym(RTLD_NEXT, "pthread_mutex_unlock");
    sem_init(&is_in_handler, 0, 0);
    void *plugin = dlopen(argv[1], RTLD_NOW);
    if (!plugin)
        return 1;
    *(void **)&keep_a_block = dlsym(plugin, "plugin_keep_a_block");
    pthread_t user;
    pthread_create(&user, nullptr, use_plugin, argv[2]);
    sem_wait(&is_in_handler);
    dlclose(plugin);
    is_unloaded = true;
    return pthread_join(user, nullptr);
}
