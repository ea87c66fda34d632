#include "os.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The kernel's numbers, which not every libc's headers have. */
enum {
    POPULATE_WRITE = 23,
    MEMBARRIER_PRIVATE_EXPEDITED = 1 << 3,
    MEMBARRIER_REGISTER_PRIVATE_EXPEDITED = 1 << 4,
};

#define KEEPING_ERRNO(call)                                                                        \
    __extension__({                                                                                \
        int errno_ = errno;                                                                        \
        __auto_type result_ = (call);                                                              \
        errno = errno_;                                                                            \
        result_;                                                                                   \
    })

static char *map(uintptr_t hint, size_t bytes)
{
    void *start = KEEPING_ERRNO(
        mmap((void *)hint, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    return start == MAP_FAILED ? NULL : start;
}

void mtp_os_unmap(void *start, size_t bytes)
{
    if (bytes > 0)
        (void)KEEPING_ERRNO(munmap(start, bytes));
}

void *mtp_os_map(size_t bytes, size_t alignment, uintptr_t hint)
{
    char *start = map(hint, bytes);
    if ((uintptr_t)start % alignment == 0)
        return start;
    mtp_os_unmap(start, bytes);

    start = map(0, bytes + alignment);
    if (!start)
        return NULL;
    size_t before = round_up((uintptr_t)start, alignment) - (uintptr_t)start;
    mtp_os_unmap(start, before);
    mtp_os_unmap(start + before + bytes, alignment - before);
    return start + before;
}

/* This points into the first stack, so it lies near the top of the address space, and is random. */
static uintptr_t high_address(void)
{
    return KEEPING_ERRNO(getauxval(AT_RANDOM));
}

uintptr_t mtp_os_quiet_address(size_t alignment)
{
    if (sizeof(void *) < 8)
        return 0;
    uintptr_t top = high_address();
    return round_up(top / 2 - (uintptr_t)mtp_os_random() % (top / 8 + 1), alignment);
}

static bool advise(void *start, size_t bytes, int advice)
{
    return KEEPING_ERRNO(madvise(start, bytes, advice)) == 0;
}

bool mtp_os_release(void *start, size_t bytes)
{
    /* The kernel would round the length up to a page, and drop a neighbour's data. */
    return bytes % (size_t)sysconf(_SC_PAGESIZE) == 0 && advise(start, bytes, MADV_DONTNEED);
}

void mtp_os_touch(void *start, size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (uintptr_t at = (uintptr_t)start; at < (uintptr_t)start + bytes;
         at = round_up(at + 1, page))
        *(volatile char *)at = *(volatile char *)at;
}

void mtp_os_populate(void *start, size_t bytes)
{
    advise(start, bytes, POPULATE_WRITE);
}

void mtp_os_advise_huge(void *start, size_t bytes, bool huge)
{
    advise(start, bytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

static bool membarrier(int command)
{
    return KEEPING_ERRNO(syscall(SYS_membarrier, command, 0, 0)) == 0;
}

bool mtp_os_fence_threads(void)
{
    return membarrier(MEMBARRIER_REGISTER_PRIVATE_EXPEDITED) &&
           membarrier(MEMBARRIER_PRIVATE_EXPEDITED);
}

unsigned mtp_os_cpu(void)
{
    return (unsigned)KEEPING_ERRNO(sched_getcpu());
}

size_t mtp_os_usable_cpus(uint16_t cpus[MAX_CPUS])
{
    cpu_set_t usable;
    bool known = KEEPING_ERRNO(sched_getaffinity(0, sizeof usable, &usable)) == 0;
    size_t count = 0;
    cpus[0] = 0;
    for (size_t cpu = 0; known && cpu < MAX_CPUS; cpu++)
        if (CPU_ISSET(cpu, &usable))
            cpus[count++] = (uint16_t)cpu;
    return max_size(count, 1);
}

uint64_t mtp_os_milliseconds(void)
{
    struct timespec now = {0};
    (void)KEEPING_ERRNO(clock_gettime(CLOCK_MONOTONIC_COARSE, &now));
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void mtp_os_nap(void)
{
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    (void)KEEPING_ERRNO(nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL));
    pthread_setcancelstate(cancellation, NULL);
}

uint64_t mtp_os_random(void)
{
    uint64_t bits = high_address() * UINT64_C(0x9e3779b97f4a7c15); /* stands if the call fails */
    (void)KEEPING_ERRNO(syscall(SYS_getrandom, &bits, sizeof bits, GRND_NONBLOCK));
    return bits;
}

char *const *mtp_os_environment(void)
{
    if (KEEPING_ERRNO(getauxval(AT_SECURE)) != 0)
        return NULL;
#ifdef __GLIBC__
    /* Before libc's constructor, it is only where the kernel put it: after argc and argv. */
    extern void *__libc_stack_end;
    if (!environ && !*program_invocation_name)
        return (char **)__libc_stack_end + *(size_t *)__libc_stack_end + 2;
#endif
    return environ;
}

void mtp_os_write_stderr(const char *text, size_t length)
{
    /* Not write(), where a thread could be cancelled while it holds a lock. */
    while (length > 0) {
        long written = KEEPING_ERRNO(syscall(SYS_write, STDERR_FILENO, text, length));
        if (written <= 0)
            return;
        text += written;
        length -= (size_t)written;
    }
}
