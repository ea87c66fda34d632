#include "next.h"

#include "../base/dropin.h"

#include <dlfcn.h>

/* Nothing follows a drop-in that was loaded after the C library. It has then replaced nothing, and
 * the program's own malloc is the one to use. */
static void *find_next(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    return function ? function : dlsym(RTLD_DEFAULT, name);
}

#define FIND(pointer, name) ((pointer) = __extension__(__typeof__(pointer)) find_next(name))

bool mtpool_find_next_malloc_v2(struct mtpool_malloc *next)
{
    struct mtpool_malloc found;
    if (!FIND(found.malloc, "malloc")) /* a static program */
        return false;
    FIND(found.calloc, "calloc");
    FIND(found.realloc, "realloc");
    FIND(found.posix_memalign, "posix_memalign");
    FIND(found.free, "free");
    FIND(found.malloc_usable_size, "malloc_usable_size");
    *next = found;
    return true;
}

int mtp_next_malloc_trim(size_t pad)
{
    int (*trim)(size_t);
    trim = __extension__(__typeof__(trim)) dlsym(RTLD_NEXT, "malloc_trim");
    return trim ? trim(pad) : 0;
}
