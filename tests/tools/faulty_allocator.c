/* Stands between mtpool-stress and mtpool_alloc, and commits the fault that FAULT names. */
#include <mtpool.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { FAULTY_CALL = 50 };

void *__real_mtpool_alloc(size_t size);
void *__wrap_mtpool_alloc(size_t size);

static const char *fault;
static pid_t first_process;

__attribute__((constructor)) static void read_fault()
{
    fault = getenv("FAULT");
    first_process = getpid();
}

static bool is(const char *name)
{
    return fault && strcmp(fault, name) == 0;
}

static char *commit_fault(size_t size, char *previous, size_t previous_size)
{
    if (is("twice"))
        return previous;
    if (is("refuse"))
        return nullptr;
    if (is("misalign"))
        return (char *)__real_mtpool_alloc(size + 16) + 8;
    if (is("scribble"))
        previous[previous_size - 1] ^= 1;
    if (is("leak"))
        __real_mtpool_alloc(size);
    if (is("crash"))
        raise(SIGKILL);
    if (is("hang"))
        pause();
    return __real_mtpool_alloc(size);
}

void *__wrap_mtpool_alloc(size_t size)
{
    static thread_local char *previous;
    static thread_local size_t previous_size, calls;

    /* A run is a child of the first process, and what the run forks is a grandchild. */
    if (is("crash after fork") && getppid() != first_process)
        raise(SIGKILL);
    previous = ++calls == FAULTY_CALL ? commit_fault(size, previous, previous_size)
                                      : __real_mtpool_alloc(size);
    previous_size = size;
    return previous;
}
