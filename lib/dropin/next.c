#include "next.h"

#include "../dropin.h"

#include <dlfcn.h>

/* docs/dropin.md has the measurement behind this. */
#define DEFAULT_MAX_BYTES 4096

/* Nothing follows a drop-in that was loaded after the C library. It has then replaced nothing, and
 * the program's own malloc is the one to use. */
static void *find(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    return function ? function : dlsym(RTLD_DEFAULT, name);
}

#define FIND(pointer, name) ((pointer) = __extension__(__typeof__(pointer)) find(name))

static void find_next(struct mtpool_malloc *next)
{
    FIND(next->malloc, "malloc");
    FIND(next->calloc, "calloc");
    FIND(next->realloc, "realloc");
    FIND(next->posix_memalign, "posix_memalign");
    FIND(next->free, "free");
    FIND(next->malloc_usable_size, "malloc_usable_size");
}

int mtp_next_malloc_trim(size_t pad)
{
    int (*trim)(size_t);
    trim = __extension__(__typeof__(trim)) dlsym(RTLD_NEXT, "malloc_trim");
    return trim ? trim(pad) : 0;
}

const struct mtpool_dropin mtpool_dropin_v1 = {DEFAULT_MAX_BYTES, find_next};
