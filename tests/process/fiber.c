/* A fiber moves to another thread between two inline calls of one function. */
#include "work.h"

#ifdef __GLIBC__ /* musl has no makecontext */
#include <ucontext.h>

static ucontext_t fiber, *host;

static void run_fiber(void)
{
    void *first = mtpool_alloc(64);
    size_t address = unknown((uintptr_t)first);
    mtpool_free_sized(first, 64);
    swapcontext(&fiber, host);

    /* The old thread's cache would give the same block again. */
    void *second = mtpool_alloc(64);
    CHECK(unknown((uintptr_t)second) != address);
    CHECK_EQ(stats_now().threads, 2);
    mtpool_free_sized(second, 64);
    setcontext(host);
}

static void resume(size_t number)
{
    (void)number;
    ucontext_t here;
    host = &here;
    CHECK(swapcontext(&here, &fiber) == 0);
    host = NULL;
}

CASE(fiber, uses_the_cache_of_its_new_thread)
{
    skip_if(SANITIZED, "a sanitizer must be told of fibers");
    static char stack[256 * KIB];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, run_fiber, 0);
    resume(0);
    on_threads(1, resume);
    check_nothing_stranded();
}
#endif
