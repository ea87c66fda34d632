/* Before glibc 2.34, dlsym calls calloc until a thread has a place for its error message. */
#include <dlfcn.h>
#include <stdlib.h>

void *dlsym(void *restrict handle, const char *restrict name)
{
    static thread_local void *volatile message __attribute__((tls_model("initial-exec")));
    if (!message)
        message = calloc(1, 32);

    const char *versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5", "GLIBC_2.0"};
    void *(*real)(void *, const char *) = nullptr;
    for (size_t i = 0; !real && i < sizeof versions / sizeof *versions; i++)
        *(void **)&real = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return real ? real(handle, name) : nullptr;
}
