#include "next.h"

#include "../dropin.h"

#include <dlfcn.h>

/* docs/dropin.md has the measurement behind this. */
#define DEFAULT_MAX_BYTES 1024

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

/* dlsym takes the loader's lock and discards the message that dlerror holds, so it must not wait
 * for the program's first large block. */
static struct mtpool_malloc found;
static int (*found_trim)(size_t pad);
static bool started;

__attribute__((constructor)) static void find_at_start(void)
{
    find_next(&found);
    FIND(found_trim, "malloc_trim");
    __atomic_store_n(&started, true, __ATOMIC_RELEASE);
}

static bool has_started(void)
{
    return __atomic_load_n(&started, __ATOMIC_ACQUIRE);
}

static void get_next(struct mtpool_malloc *next)
{
    if (has_started())
        *next = found;
    else
        find_next(next);
}

int mtp_next_malloc_trim(size_t pad)
{
    return has_started() ? found_trim(pad) : 0;
}

const struct mtpool_dropin mtpool_dropin_v1 = {DEFAULT_MAX_BYTES, get_next};
