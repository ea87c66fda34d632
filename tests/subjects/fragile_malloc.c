/* A malloc that, like glibc's, sets itself up in its first call and needs to be alone for that. */
#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

void *malloc(size_t size)
{
    static void *(*real)(size_t);
    static atomic_bool entered, ready;
    if (!ready) {
        if (atomic_exchange(&entered, true))
            abort();
        for (int i = 0; i < 200; i++)
            sched_yield();
        *(void **)&real = dlsym(RTLD_NEXT, "malloc");
        ready = true;
    }
    return real ? real(size) : nullptr;
}
