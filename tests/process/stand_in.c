#include "stand_in.h"

#include "../../lib/base/ticker.h"

#include <dirent.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define WRAP(type, name, parameters)                                                               \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters

/* Clang links ThreadSanitizer in, so its start-up comes through some wrappers before it is ready.
 */
#if __has_feature(thread_sanitizer)
#define UNINSTRUMENTED __attribute__((disable_sanitizer_instrumentation))
#else
#define UNINSTRUMENTED
#endif

struct stand_in stand_in;
thread_local int stand_in_cpu;

static struct {
    atomic_size_t made;
    size_t allowed, refused;
} plans[CALLS];

void refuse(enum call call, size_t allowed, size_t refused)
{
    plans[call].made = 0;
    plans[call].allowed = allowed;
    plans[call].refused = refused;
}

void refuse_always(enum call call)
{
    refuse(call, 0, SIZE_MAX);
}

void refuse_nothing()
{
    for (enum call call = THREAD; call < CALLS; call++)
        refuse(call, 0, 0);
}

size_t calls_made(enum call call)
{
    return plans[call].made;
}

static bool refuses(enum call call)
{
    size_t number = atomic_fetch_add_explicit(&plans[call].made, 1, memory_order_relaxed);
    if (number < plans[call].allowed || number - plans[call].allowed >= plans[call].refused)
        return false;
    errno = call == MMAP || call == MALLOC ? ENOMEM : EPERM;
    return true;
}

/* ---- Pages ---- */

static thread_local void (*event_at_system_call)();

void interrupt_system_call(void (*event)())
{
    event_at_system_call = event;
}

static void run_event_if(bool condition)
{
    void (*event)() = event_at_system_call;
    if (condition && event) {
        event_at_system_call = nullptr;
        event();
    }
}

static size_t whole_pages(size_t bytes)
{
    size_t page = stand_in.page_bytes ? stand_in.page_bytes : 1;
    return (bytes + page - 1) / page * page;
}

static bool refuses_mapping(size_t bytes)
{
    if (!refuses(MMAP) && !(stand_in.largest_mapping && bytes > stand_in.largest_mapping))
        return false;
    errno = ENOMEM;
    return true;
}

static bool is_page_boundary(const void *address)
{
    return whole_pages((uintptr_t)address) == (uintptr_t)address;
}

int __real_madvise(void *start, size_t bytes, int advice);

WRAP(int, munmap, (void *start, size_t bytes))
{
    CHECK(is_page_boundary(start));
    run_event_if(bytes >= 2 * MIB);
    return refuses(MUNMAP) ? -1 : __real_munmap(start, whole_pages(bytes));
}

WRAP(void *, mmap, (void *hint, size_t bytes, int protection, int flags, int file, off_t offset))
{
    run_event_if(bytes >= 2 * MIB);
    if (refuses_mapping(bytes))
        return MAP_FAILED;
    bytes = whole_pages(bytes);
    if ((uintptr_t)hint > stand_in.highest_hint)
        stand_in.highest_hint = (uintptr_t)hint;
    if (stand_in.next_address)
        hint = (void *)__atomic_fetch_add(&stand_in.next_address, bytes + stand_in.stride,
                                          __ATOMIC_RELAXED);
    CHECK(!(flags & MAP_FIXED)); /* which, before Linux 6.12, leaves a hole if it fails */
    if (stand_in.hints_need_room && hint && bytes >= 2 * MIB) {
        void *padded = __real_mmap(hint, bytes + 2 * MIB, PROT_NONE, flags, file, offset);
        __real_munmap(padded, bytes + 2 * MIB);
        hint = padded == hint ? hint : nullptr;
    }
    if (!stand_in.page_bytes) {
        void *start = __real_mmap(hint, bytes, protection, flags, file, offset);
        if (stand_in.is_huge_by_default && start != MAP_FAILED)
            __real_madvise(start, bytes, MADV_HUGEPAGE);
        return start;
    }

    char *start = __real_mmap(hint, bytes + stand_in.page_bytes, protection, flags, file, offset);
    CHECK(start != MAP_FAILED);
    size_t before = whole_pages((uintptr_t)start) - (uintptr_t)start;
    __real_munmap(start, before);
    __real_munmap(start + before + bytes, stand_in.page_bytes - before);
    return start + before;
}

WRAP(void *, mremap, (void *start, size_t old_bytes, size_t bytes, int flags, ...))
{
    CHECK(is_page_boundary(start) && !(flags & MREMAP_FIXED));
    /* The real kernel might move it off a boundary of the pretended pages. */
    if (stand_in.page_bytes)
        flags &= ~MREMAP_MAYMOVE;
    if (bytes > old_bytes && refuses_mapping(bytes))
        return MAP_FAILED;
    return __real_mremap(start, whole_pages(old_bytes), whole_pages(bytes), flags);
}

WRAP(int, madvise, (void *start, size_t bytes, int advice))
{
    enum { FIRST_NEW_ADVICE = 20 };
    run_event_if(advice == MADV_DONTNEED);
    if (refuses(MADVISE))
        return -1;
    if (stand_in.ignores_releases && advice == MADV_DONTNEED)
        return 0;
    errno = EINVAL;
    if (stand_in.is_old_kernel && advice >= FIRST_NEW_ADVICE)
        return -1;
    return is_page_boundary(start) ? __real_madvise(start, whole_pages(bytes), advice) : -1;
}

WRAP(UNINSTRUMENTED long, sysconf, (int name))
{
    return name == _SC_PAGESIZE && stand_in.page_bytes ? (long)stand_in.page_bytes
                                                       : __real_sysconf(name);
}

WRAP(UNINSTRUMENTED unsigned long, getauxval, (unsigned long type))
{
    return type == AT_RANDOM && stand_in.top_address ? stand_in.top_address
                                                     : __real_getauxval(type);
}

/* ---- The first level ---- */

WRAP(void *, malloc, (size_t size))
{
    return refuses(MALLOC) ? nullptr : __real_malloc(size);
}

WRAP(void *, calloc, (size_t count, size_t size))
{
    return refuses(MALLOC) ? nullptr : __real_calloc(count, size);
}

WRAP(void *, realloc, (void *block, size_t size))
{
    return refuses(MALLOC) ? nullptr : __real_realloc(block, size);
}

WRAP(int, posix_memalign, (void **block, size_t alignment, size_t size))
{
    return refuses(MALLOC) ? ENOMEM : __real_posix_memalign(block, alignment, size);
}

/* As some mallocs' free does. */
WRAP(void, free, (void *block))
{
    __real_free(block);
    errno = EILSEQ;
}

/* ---- Threads and time ---- */

WRAP(int, pthread_create,
     (pthread_t * thread, const pthread_attr_t *attributes, void *(*body)(void *), void *argument))
{
    return refuses(THREAD) ? EAGAIN : __real_pthread_create(thread, attributes, body, argument);
}

/* The kernel's numbers, which not every libc's headers have. */
enum { WAIT = 0, WAIT_BITSET = 9, PRIVATE = 128, COMMAND_MASK = 127 };
enum { SHORT_WAIT_NANOSECONDS = 200000 };

static bool is_clock_stopped()
{
    return atomic_load_explicit(&stand_in.seconds, memory_order_relaxed) != 0;
}

/* It reads six arguments however many there are, as the real one does. */
WRAP(__attribute__((no_sanitize("address"))) long, syscall, (long number, ...))
{
    if ((number == SYS_membarrier && refuses(MEMBARRIER)) ||
        (number == SYS_getrandom && refuses(GETRANDOM)))
        return -1;
    long word[6];
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < COUNT(word); i++)
        word[i] = va_arg(list, long);
    va_end(list);

    long command = word[1] & COMMAND_MASK;
    if (number == SYS_futex && command == WAIT && word[3] && word[0] == (long)&mtp_ticker) {
        stand_in.seconds += stand_in.seconds_per_wait;
        stand_in.timed_waits++;
    }
    if (number == SYS_futex && (command == WAIT || command == WAIT_BITSET) && word[3] &&
        is_clock_stopped())
        return __real_syscall(number, word[0], WAIT | (word[1] & PRIVATE), word[2],
                              (long[]){0, SHORT_WAIT_NANOSECONDS});
    return __real_syscall(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}

WRAP(int, nanosleep, (const struct timespec *length, struct timespec *left))
{
    const struct timespec brief = {.tv_nsec = SHORT_WAIT_NANOSECONDS};
    return __real_nanosleep(is_clock_stopped() ? &brief : length, left);
}

WRAP(int, clock_nanosleep,
     (clockid_t clock, int flags, const struct timespec *until, struct timespec *left))
{
    const struct timespec brief = {.tv_nsec = SHORT_WAIT_NANOSECONDS};
    return is_clock_stopped() ? __real_clock_nanosleep(clock, 0, &brief, left)
                              : __real_clock_nanosleep(clock, flags, until, left);
}

WRAP(int, sched_getcpu, (void))
{
    if (refuses(GETCPU))
        return -1;
    if (stand_in_cpu)
        return stand_in_cpu;
    return stand_in.cpu_step ? (int)(calls_made(GETCPU) * stand_in.cpu_step % 100000)
                             : __real_sched_getcpu();
}

WRAP(int, sched_getaffinity, (pid_t pid, size_t size, cpu_set_t *set))
{
    if (refuses(GETAFFINITY))
        return -1;
    if (!stand_in.cpu_step)
        return __real_sched_getaffinity(pid, size, set);
    CPU_ZERO(set);
    for (size_t cpu = stand_in.cpu_step; cpu < CPU_SETSIZE; cpu += stand_in.cpu_step)
        CPU_SET(cpu, set);
    return 0;
}

WRAP(int, clock_gettime, (clockid_t clock, struct timespec *now))
{
    static thread_local long running;
    unsigned seconds = atomic_load_explicit(&stand_in.seconds, memory_order_relaxed);
    if (clock == CLOCK_THREAD_CPUTIME_ID) {
        running +=
            (long)atomic_load_explicit(&stand_in.microseconds_per_fault, memory_order_relaxed);
        *now = (struct timespec){running / 1000000, running % 1000000 * 1000};
        return 0;
    }
    if (seconds == 0)
        return __real_clock_gettime(clock, now);
    *now = (struct timespec){.tv_sec = (time_t)seconds};
    return 0;
}

/* ---- The background thread ---- */

/* Between two waits it has read the clock, and done all that was due. */
void await_background()
{
    for (size_t waits = stand_in.timed_waits; stand_in.timed_waits - waits < 2; let_others_run()) {
        int state = __atomic_load_n(&mtp_ticker, __ATOMIC_SEQ_CST);
        if (state == TICKER_OFF || state == TICKER_ASLEEP)
            return;
    }
}

void pass_ticks(size_t count)
{
    for (await_background(); count > 0; count--) {
        stand_in.seconds++;
        await_background();
    }
}

static bool read_about(const char *thread, const char *what, char *text, size_t size)
{
    char path[512];
    snprintf(path, sizeof path, "/proc/self/task/%s/%s", thread, what);
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    text[fread(text, 1, size - 1, file)] = 0;
    fclose(file);
    return true;
}

const struct background_threads *find_background_threads()
{
    static struct background_threads found;
    found.count = 0;
    DIR *threads = opendir("/proc/self/task");
    CHECK(threads);
    char name[32];
    for (const struct dirent *each; (each = readdir(threads));) {
        if (read_about(each->d_name, "comm", name, sizeof name) && strcmp(name, "mtpool\n") == 0) {
            found.count += read_about(each->d_name, "status", found.status, sizeof found.status);
            found.id = (pid_t)strtol(each->d_name, nullptr, 10);
        }
    }
    closedir(threads);
    return &found;
}
