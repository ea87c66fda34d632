#include "next.h"

#include "../base/dropin.h"

#include <dlfcn.h>

/* Nothing follows a drop-in that was loaded after the C library. It has then replaced nothing, and
 * the program's own malloc is the one to use. */
void *mtp_next_function(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    return function ? function : dlsym(RTLD_DEFAULT, name);
}

#define AS(pointer, function) ((pointer) = __extension__(typeof(pointer))(function))
#define FIND(pointer, name) AS(pointer, mtp_next_function(name))

/* Steady once it is loaded. */
static struct {
    bool is_loaded; /* atomic */
    struct mtpool_malloc calls;
    int (*trim)(size_t pad);
    int (*mallopt)(int parameter, int value);
} next_malloc;

static struct mtpool_malloc look_up_calls()
{
    struct mtpool_malloc found = {};
    if (FIND(found.malloc, "malloc")) { /* a static program has none */
        FIND(found.calloc, "calloc");
        FIND(found.realloc, "realloc");
        FIND(found.posix_memalign, "posix_memalign");
        FIND(found.free, "free");
        FIND(found.malloc_usable_size, "malloc_usable_size");
    }
    return found;
}

/* Not when they are needed: dlsym takes the loader's lock, and erases a pending dlerror. */
__attribute__((constructor(101))) static void look_up_next_malloc()
{
    next_malloc.calls = look_up_calls();
    if (next_malloc.calls.malloc) {
        AS(next_malloc.trim, dlsym(RTLD_NEXT, "malloc_trim"));
        AS(next_malloc.mallopt, dlsym(RTLD_NEXT, "mallopt"));
    }
    /* glibc sets its heap up at the first call, and counts on there being one thread then. */
    if (next_malloc.trim)
        next_malloc.trim(0);
    dlerror();
    __atomic_store_n(&next_malloc.is_loaded, true, __ATOMIC_RELEASE);
}

static bool is_next_malloc_loaded()
{
    return __atomic_load_n(&next_malloc.is_loaded, __ATOMIC_ACQUIRE);
}

bool mtpool_find_next_malloc_v2(struct mtpool_malloc *next)
{
    struct mtpool_malloc found = is_next_malloc_loaded() ? next_malloc.calls : look_up_calls();
    if (found.malloc)
        *next = found;
    return found.malloc != nullptr;
}

int mtp_next_malloc_trim(size_t pad)
{
    return is_next_malloc_loaded() && next_malloc.trim ? next_malloc.trim(pad) : 0;
}

int mtp_next_mallopt(int parameter, int value)
{
    return is_next_malloc_loaded() && next_malloc.mallopt ? next_malloc.mallopt(parameter, value)
                                                          : 0;
}
