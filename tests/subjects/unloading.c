/* Unloads a plugin again and again, while the threads that have used it are exiting. Or, with a
 * second argument, while another thread forks. The plugin keeps a block, and so its heap. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 100, USERS = 4 };

static void (*keep)();
static sem_t returned;

static void *use_plugin(void *unused)
{
    keep();
    sem_post(&returned);
    return unused;
}

static void *keep_forking(void *unused)
{
    for (pid_t child; (child = fork()) > 0;)
        waitpid(child, nullptr, 0);
    _exit(0);
    return unused;
}

int main(int argc, char **argv)
{
    alarm(60);
    pthread_t forker, users[USERS];
    sem_init(&returned, 0, 0);
    if (argc > 2)
        pthread_create(&forker, nullptr, keep_forking, nullptr);
    for (int round = 0; round < ROUNDS; round++) {
        void *plugin = dlopen(argv[1], RTLD_NOW);
        if (!plugin)
            _exit(1);
        *(void **)&keep = dlsym(plugin, "plugin_keep_a_block");
        for (int i = 0; i < USERS; i++)
            pthread_create(&users[i], nullptr, use_plugin, nullptr);
        for (int i = 0; i < USERS; i++)
            sem_wait(&returned);
        dlclose(plugin);
        for (int i = 0; i < USERS; i++)
            pthread_join(users[i], nullptr);
    }
    _exit(0);
}
