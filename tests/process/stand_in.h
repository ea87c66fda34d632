/* A stand-in for the system. The linker's --wrap puts it between the static library and libc, so
 * the library under test is the one that ships. A case sets it up before its first allocation. */
#ifndef TESTS_STAND_IN_H
#define TESTS_STAND_IN_H

#include "work.h"

/* MMAP includes an mremap that grows, and THREAD is pthread_create. */
enum call {
    THREAD,
    MMAP,
    MADVISE,
    MALLOC,
    MEMBARRIER,
    GETRANDOM,
    GETCPU,
    GETAFFINITY,
    MUNMAP,
    CALLS
};

/* Of the calls made from now on, the first `allowed` succeed, and then `refused` fail. */
void refuse(enum call call, size_t allowed, size_t refused);
void refuse_always(enum call call);
void refuse_nothing();
/* Since the last of the above for this call. */
size_t calls_made(enum call call);

/* Runs `event` straight before this thread next maps a chunk or releases pages. */
void interrupt_system_call(void (*event)());

extern struct stand_in {
    /* As the kernel does, it refuses a start off a page boundary, and rounds a length up. */
    size_t page_bytes;
    /* Hints are ignored, and mappings placed `stride` or more apart from here up, if not 0. */
    uintptr_t next_address, stride;
    /* What getauxval(AT_RANDOM), and so the top of the address space, appears to be, if not 0. */
    uintptr_t top_address;
    /* Each call of sched_getcpu gives a number this much higher, if not 0. */
    unsigned cpu_step;
    /* How often the background thread has begun to wait with a timer. */
    atomic_size_t timed_waits;
    /* The stopped clock moves on by this much at each of those waits. */
    atomic_uint seconds_per_wait;
    /* As Linux 6.7 to 6.12: the hint of a long mapping is ignored if it ends near another. */
    bool hints_need_room;
    /* As qemu-user 5.2: a release succeeds, and does nothing. */
    bool ignores_releases;
    /* As Linux before 5.4, and before 5.14: MADV_COLD and MADV_POPULATE_WRITE are unknown. */
    bool is_old_kernel;
    /* As the policy "always": every new mapping is advised to have huge pages. */
    bool is_huge_by_default;
    /* Each reading of a thread's running time is this much later than the last. */
    atomic_uint microseconds_per_fault;
    /* Larger mappings are refused, if not 0. */
    size_t largest_mapping;
    /* Recorded, not set. */
    atomic_uintptr_t highest_hint;
    /* The clock stands still at this time, if not 0, and every timed wait ends almost at once. */
    atomic_uint seconds;
} stand_in;

/* What sched_getcpu gives this thread, if not 0. */
extern thread_local int stand_in_cpu;

/* With the clock stopped. The first returns once the background thread has nothing left to do now.
 * The second moves the clock on by so many of its ticks, and waits likewise after each. */
void await_background();
void pass_ticks(size_t count);

/* The threads named as the library's is. If there is one, its id and the text of its `status`. */
struct background_threads {
    size_t count;
    pid_t id;
    char status[4096];
};

const struct background_threads *find_background_threads();

#endif
