#include "os.h"

#include "lock.h"

#include <limits.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The kernel's numbers, which not every libc's headers have. */
enum {
    ADVICE_FREE = 8,
    ADVICE_COLD = 20,
    ADVICE_POPULATE_WRITE = 23,
    MEMBARRIER_PRIVATE_EXPEDITED = 1 << 3,
    MEMBARRIER_REGISTER_PRIVATE_EXPEDITED = 1 << 4,
    FUTEX_PRIVATE_WAIT = 128,
    FUTEX_PRIVATE_WAKE = 129,
};

constexpr size_t NAP_MICROSECONDS = 20;

static bool basics_only;

/* A call on the address space can take milliseconds, and others would wait as long for the lock. */
#define UNLOCKED(call) (ASSERT(!mtp_holds_rank(RANK_SHARD)), (call))
/* Whether an optional call was made, and returned 0. */
#define OPTIONAL(call) (!PEEK(basics_only) && KEEPING_ERRNO(call) == 0)
/* The errno value of a call that returns -1 when it fails, or 0. */
#define ERROR_OF(call) KEEPING_ERRNO((call) == -1 ? errno : 0)

void mtp_os_keep_to_basics(bool on)
{
    POKE(basics_only, on);
}

/* ---- Mappings ---- */

size_t mtp_os_page_bytes()
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static char *map_pages(uintptr_t hint, size_t bytes)
{
    void *start = KEEPING_ERRNO(UNLOCKED(
        mmap((void *)hint, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)));
    return start == MAP_FAILED ? nullptr : start;
}

bool mtp_os_unmap(void *start, size_t bytes)
{
    return bytes == 0 || KEEPING_ERRNO(UNLOCKED(munmap(start, bytes))) == 0;
}

/* Linux 6.7 to 6.12 ignore the hint of a long mapping, unless there is a huge page of room after
 * it. They follow it for a short one, which can then grow. */
static bool map_exactly(uintptr_t address, size_t bytes)
{
    size_t page = mtp_os_page_bytes();
    char *start = map_pages(address, page);
    if ((uintptr_t)start == address && mtp_os_extend(start, page, bytes))
        return true;
    mtp_os_unmap(start, start ? page : 0);
    return false;
}

void *mtp_os_map(size_t bytes, size_t alignment, uintptr_t hint)
{
    char *start = map_pages(hint, bytes);
    if (!start || (hint ? (uintptr_t)start == hint : (uintptr_t)start % alignment == 0))
        return start;
    mtp_os_unmap(start, bytes);
    if (hint && map_exactly(hint, bytes))
        return (void *)hint;

    start = map_pages(0, bytes + alignment);
    if (!start)
        return nullptr;
    size_t before = round_up((uintptr_t)start, alignment) - (uintptr_t)start;
    mtp_os_unmap(start, before);
    mtp_os_unmap(start + before + bytes, alignment - before);
    return start + before;
}

void *mtp_os_map_small(size_t bytes, size_t alignment)
{
    void *start = mtp_os_map(bytes, alignment, 0);
    if (start)
        mtp_os_advise_huge(start, bytes, false);
    return start;
}

void *mtp_os_map_once(void **slot, size_t bytes)
{
    void *mapped = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    if (mapped)
        return mapped;
    void *fresh = mtp_os_map_small(bytes, 1);
    if (!fresh || __atomic_compare_exchange_n(slot, &mapped, fresh, false, __ATOMIC_ACQ_REL,
                                              __ATOMIC_ACQUIRE))
        return fresh;
    mtp_os_unmap(fresh, bytes);
    return mapped;
}

static void *remap_pages(void *start, size_t old_bytes, size_t bytes, int flags)
{
    void *moved = KEEPING_ERRNO(UNLOCKED(mremap(start, old_bytes, bytes, flags)));
    return moved == MAP_FAILED ? nullptr : moved;
}

bool mtp_os_extend(void *start, size_t old_bytes, size_t bytes)
{
    return remap_pages(start, old_bytes, bytes, 0) != nullptr;
}

void *mtp_os_remap(void *start, size_t old_bytes, size_t bytes)
{
    return remap_pages(start, old_bytes, bytes, MREMAP_MAYMOVE);
}

size_t mtp_os_address_limit()
{
    struct rlimit all, data;
    if (!OPTIONAL(getrlimit(RLIMIT_AS, &all)) || !OPTIONAL(getrlimit(RLIMIT_DATA, &data)))
        return SIZE_MAX;
    rlim_t least = all.rlim_cur < data.rlim_cur ? all.rlim_cur : data.rlim_cur;
    return least < SIZE_MAX ? (size_t)least : SIZE_MAX;
}

size_t mtp_os_physical_bytes()
{
    long pages = PEEK(basics_only) ? -1 : KEEPING_ERRNO(sysconf(_SC_PHYS_PAGES));
    return mtpool_inline_bytes(0, (size_t)pages, mtp_os_page_bytes());
}

/* This points into the first stack, so it lies near the top of the address space, and is random. */
static uintptr_t high_address()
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

/* ---- Pages ---- */

static int advise(void *start, size_t bytes, int advice)
{
    return UNLOCKED(madvise(start, bytes, advice));
}

bool mtp_os_release(void *start, size_t bytes)
{
    /* The kernel would round the length up to a page, and drop a neighbour's data. */
    return bytes % mtp_os_page_bytes() == 0 &&
           KEEPING_ERRNO(advise(start, bytes, MADV_DONTNEED)) == 0;
}

/* Some emulators say yes to a release, and do nothing. So the first one is checked. */
bool mtp_os_release_to_zero(void *start, size_t bytes)
{
    static enum { UNTRIED, HONOURED, IGNORED } releases; /* atomic */
    if (likely(PEEK(releases) != UNTRIED))
        return PEEK(releases) == HONOURED && mtp_os_release(start, bytes);
    volatile char *witness = start, before = *witness;
    *witness = 1;
    bool has_agreed = mtp_os_release(start, bytes), is_zero = *witness == 0;
    if (has_agreed)
        POKE(releases, is_zero ? HONOURED : IGNORED);
    if (!is_zero)
        *witness = before;
    return has_agreed && is_zero;
}

void mtp_os_touch(void *start, size_t bytes)
{
    size_t page = mtp_os_page_bytes();
    for (uintptr_t at = (uintptr_t)start; at < (uintptr_t)start + bytes;
         at = round_up(at + 1, page))
        *(volatile char *)at = *(volatile char *)at;
}

bool mtp_os_populate(void *start, size_t bytes)
{
    return OPTIONAL(advise(start, bytes, ADVICE_POPULATE_WRITE));
}

bool mtp_os_advise_huge(void *start, size_t bytes, bool huge)
{
    return OPTIONAL(advise(start, bytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE));
}

/* The kernel has to split a huge page in order to treat one part of it as cold; or as unwanted,
 * which is the only way before Linux 5.4. */
void mtp_os_split_huge_page(void *unwanted_page)
{
    size_t page = mtp_os_page_bytes();
    if (!OPTIONAL(advise(unwanted_page, page, ADVICE_COLD)))
        (void)OPTIONAL(advise(unwanted_page, page, ADVICE_FREE));
}

void mtp_os_split_holed_pages(void *start, size_t bytes)
{
    (void)OPTIONAL(advise(start, bytes, ADVICE_COLD));
}

size_t mtp_os_resident_bytes(void *start, size_t bytes)
{
    unsigned char answers[MOST_RESIDENCE_BYTES / (4 * KIB)];
    size_t page = mtp_os_page_bytes(), resident = 0;
    ASSERT(bytes <= MOST_RESIDENCE_BYTES);
    if (!OPTIONAL(mincore(start, bytes, answers)))
        return bytes;
    for (size_t i = 0; i < bytes / page; i++)
        resident += answers[i] & 1;
    return resident * page;
}

bool mtp_os_is_unmapped(const void *address)
{
    unsigned char answer;
    void *page = (void *)((uintptr_t)address & -mtp_os_page_bytes());
    return !PEEK(basics_only) && ERROR_OF(mincore(page, 1, &answer)) == ENOMEM;
}

/* ---- Threads ---- */

bool mtp_os_prepare_fence()
{
    return OPTIONAL(syscall(SYS_membarrier, MEMBARRIER_REGISTER_PRIVATE_EXPEDITED, 0, 0));
}

bool mtp_os_fence_threads()
{
    return mtp_os_prepare_fence() &&
           OPTIONAL(syscall(SYS_membarrier, MEMBARRIER_PRIVATE_EXPEDITED, 0, 0));
}

int mtp_os_cpu()
{
    return PEEK(basics_only) ? -1 : KEEPING_ERRNO(sched_getcpu());
}

size_t mtp_os_usable_cpus()
{
    cpu_set_t usable;
    if (!OPTIONAL(sched_getaffinity(0, sizeof usable, &usable)))
        return 0;
    /* A thread that is pinned to one says nothing about where the others run. */
    long count = CPU_COUNT(&usable);
    return (size_t)(count > 1 ? count : KEEPING_ERRNO(sysconf(_SC_NPROCESSORS_ONLN)));
}

/* From glibc 2.32. It stays false once a thread has been started, even in a forked child. */
extern __attribute__((weak, visibility("default"))) char __libc_single_threaded;

long mtp_os_process_id()
{
    return getpid();
}

bool mtp_os_has_had_one_thread()
{
    return &__libc_single_threaded && PEEK(__libc_single_threaded);
}

size_t mtp_os_thread_count()
{
    if (mtp_os_has_had_one_thread())
        return 1;
    /* The directory has two links of its own, and one for each thread. */
    struct stat tasks;
    return OPTIONAL(stat("/proc/self/task", &tasks)) ? excess((size_t)tasks.st_nlink, 2) : 0;
}

bool mtp_os_allows_robust_mutexes()
{
#ifdef __GLIBC__
    return true;
#else
    return !PEEK(basics_only);
#endif
}

bool mtp_os_wait(int *word, int value, long microseconds)
{
    /* The system call's own timespec, which is narrower than some 32-bit libcs'. */
    long time[2] = {microseconds / 1000000, microseconds % 1000000 * 1000};
    int error = ERROR_OF(syscall(SYS_futex, word, FUTEX_PRIVATE_WAIT, value,
                                 microseconds == FOREVER ? nullptr : time));
    return error != ETIMEDOUT && error != EINTR;
}

void mtp_os_wake_all(int *word)
{
    (void)KEEPING_ERRNO(syscall(SYS_futex, word, FUTEX_PRIVATE_WAKE, INT_MAX));
}

void mtp_os_nap()
{
    mtp_os_wait(&(int){}, 0, NAP_MICROSECONDS);
}

void mtp_os_yield()
{
    (void)OPTIONAL(sched_yield());
}

/* ---- The rest ---- */

static struct timespec time_on(clockid_t clock)
{
    struct timespec now = {};
    (void)KEEPING_ERRNO(clock_gettime(clock, &now));
    return now;
}

uint64_t mtp_os_milliseconds()
{
    struct timespec now = time_on(CLOCK_MONOTONIC_COARSE);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

uint64_t mtp_os_cpu_microseconds()
{
    struct timespec now = time_on(CLOCK_THREAD_CPUTIME_ID);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t mtp_os_random()
{
    uint64_t bits = high_address() * HASH_MULTIPLIER; /* stands if the call fails */
    (void)KEEPING_ERRNO(syscall(SYS_getrandom, &bits, sizeof bits, GRND_NONBLOCK));
    return bits;
}

char *const *mtp_os_environment()
{
    if (KEEPING_ERRNO(getauxval(AT_SECURE)) != 0)
        return nullptr;
#ifdef __GLIBC__
    /* Before libc's constructor, it is only where the kernel put it: after argc and argv. */
    extern __attribute__((visibility("default"))) void *__libc_stack_end;
    if (!environ && !*program_invocation_name)
        return (char **)__libc_stack_end + *(size_t *)__libc_stack_end + 2;
#endif
    return environ;
}

int mtp_os_write(int fd, const char *text, size_t length)
{
    /* Not write(), where a thread could be cancelled while it holds a lock. */
    while (length > 0) {
        long written;
        int error = ERROR_OF(written = syscall(SYS_write, fd, text, length));
        if (error == EINTR)
            continue;
        if (written <= 0)
            return error ? error : EIO;
        text += written;
        length -= (size_t)written;
    }
    return 0;
}
