/* A fiber moves to another thread between two inline calls of one function. */
#include "work.h"

#ifdef __GLIBC__ /* musl has no makecontext */
#include <ucontext.h>

static ucontext_t fiber, *host;

/* A loop tempts the compiler to read the thread's cache once, ahead of it. */
static void run_fiber()
{
    for (size_t previous = 0;; swapcontext(&fiber, host)) {
        void *block = mtpool_alloc(64);
        /* The old thread's cache would give the same block again. */
        CHECK(unknown((uintptr_t)block) != previous);
        previous = (uintptr_t)block;
        mtpool_free_sized(block, 64);
    }
}

static void resume(size_t)
{
    ucontext_t here;
    host = &here;
    CHECK(swapcontext(&here, &fiber) == 0);
    host = nullptr;
}

CASE(fiber, uses_the_cache_of_its_new_thread)
{
    skip_if(SANITIZED, "a sanitizer must be told of fibers");
    static char stack[256 * KIB];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, run_fiber, 0);
    mtpool_free(mtpool_alloc(64));
    resume(0);
    on_threads(1, resume);
    check_nothing_stranded();
}
#endif
