/* Pins its first thread before mtpool is set up, as an OpenMP runtime does under OMP_PROC_BIND. */
#include <mtpool.h>

#include <sched.h>

static cpu_set_t usable;

static void pin()
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_getaffinity(0, sizeof usable, &usable);
    sched_setaffinity(0, sizeof one, &one);
}

__attribute__((section(".preinit_array"), used)) static void (*const early)() = pin;

int main()
{
    mtpool_free(mtpool_alloc(8));
    if (CPU_COUNT(&usable) < 2)
        return 77;
    return mtpool_get_option(MTPOOL_OPT_SHARDS) < 2;
}
