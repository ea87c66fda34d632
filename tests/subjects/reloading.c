/* Loads a plugin again and again, uses it on two threads, and prints by how many KiB the process's
 * mappings have grown. It does not go on while another thread is left. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool (*work)();

static void *use_plugin(void *unused)
{
    if (!work())
        exit(1);
    return unused;
}

static long status_of(const char *field)
{
    char text[4096] = "";
    FILE *file = fopen("/proc/self/status", "r");
    if (!file || fread(text, 1, sizeof text - 1, file) == 0)
        exit(1);
    fclose(file);
    return strtol(strstr(text, field) + strlen(field), nullptr, 10);
}

int main(int argc, char **argv)
{
    alarm(60);
    long mapped = 0;
    for (int round = -3; round < 20; round++) {
        mapped = round == 0 ? status_of("VmSize:") : mapped;
        void *plugin = dlopen(argv[argc - 1], RTLD_NOW);
        if (!plugin)
            return 1;
        *(void **)&work = dlsym(plugin, "plugin_work");
        pthread_t thread;
        pthread_create(&thread, nullptr, use_plugin, nullptr);
        use_plugin(nullptr);
        pthread_join(thread, nullptr);
        dlclose(plugin);
        while (status_of("Threads:") > 1)
            usleep(100);
    }
    printf("%ld", status_of("VmSize:") - mapped);
    return 0;
}
