/* Profilers and symbolizers call malloc in callbacks of dl_iterate_phdr. The library has to know,
 * since it must not start a thread there (observe/quiet_thread.c). */
#include "../base/dropin.h"
#include "next.h"

#include <link.h>

typedef int visitor(struct dl_phdr_info *object, size_t size, void *context);

static THREAD_LOCAL unsigned iterations;

bool mtpool_holds_loaders_lock_v2()
{
    return iterations > 0;
}

/* The library's constructor calls this, so the look-up is over before the program starts.
 * NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
MTPOOL_API int dl_iterate_phdr(visitor *visit, void *context)
{
    static int (*next)(visitor *, void *); /* atomic */
    if (!PEEK(next))
        POKE(next, __extension__(typeof(next)) mtp_next_function("dl_iterate_phdr"));
    iterations++;
    int result = PEEK(next)(visit, context);
    iterations--;
    return result;
}
