/* MTPOOL_SYSCALLS=basic, under a filter that ends the process at any other system call. */
#include "work.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's filter language, which not every libc's headers have. */
struct instruction {
    uint16_t code;
    uint8_t skip_if_true, skip_if_false;
    uint32_t value;
};

enum { LOAD = 0x20, IF_EQUAL = 0x15, RETURN = 0x06 };
enum { TRAP = 0x30000, ALLOW = 0x7fff0000, FILTER_MODE = 2 };
enum { NUMBER_OFFSET = 0, THIRD_ARGUMENT_OFFSET = 32 };

static const uint32_t allowed[] = {
#ifdef SYS_mmap2
    SYS_mmap2,
#endif
#ifdef SYS_futex_time64
    SYS_futex_time64, SYS_clock_gettime64,
#else
    SYS_clock_gettime,
#endif
    SYS_mmap, SYS_munmap, SYS_mremap, SYS_futex, SYS_write, SYS_getrandom, SYS_clock_nanosleep,
    /* For the C library, as a thread or the process ends. */
    SYS_rt_sigprocmask, SYS_exit, SYS_exit_group};

static void name_the_call(int, siginfo_t *info, void *)
{
    /* A stream would make forbidden calls of its own. */
    char line[64];
    int length = snprintf(line, sizeof line, "forbidden system call %d\n", info->si_syscall);
    _exit(write(STDOUT_FILENO, line, (size_t)length) == length ? 1 : 2);
}

/* For this thread only. */
static void enter_sandbox()
{
    struct instruction filter[2 * COUNT(allowed) + 6], *next = filter;
    *next++ = (struct instruction){LOAD, 0, 0, NUMBER_OFFSET};
    for (size_t i = 0; i < COUNT(allowed); i++) {
        *next++ = (struct instruction){IF_EQUAL, 0, 1, allowed[i]};
        *next++ = (struct instruction){RETURN, 0, 0, ALLOW};
    }
    *next++ = (struct instruction){IF_EQUAL, 0, 3, SYS_madvise};
    *next++ = (struct instruction){LOAD, 0, 0, THIRD_ARGUMENT_OFFSET};
    *next++ = (struct instruction){IF_EQUAL, 0, 1, MADV_DONTNEED};
    *next++ = (struct instruction){RETURN, 0, 0, ALLOW};
    *next = (struct instruction){RETURN, 0, 0, TRAP};
    struct {
        unsigned short length;
        struct instruction *filter;
    } program = {COUNT(filter), filter};
    skip_if(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0 ||
                prctl(PR_SET_SECCOMP, (long)FILTER_MODE, &program) != 0,
            "the kernel takes no filter");
}

static void tour()
{
    enter_sandbox();
    for (int i = 0; i < 20; i++)
        churn();
    struct link *survivor = chain_new(24 * MIB, 128);
    chain_free(survivor->next);

    void *block = nullptr;
    for (size_t size = 100; size < 200 * MIB; size *= 3)
        CHECK((block = mtpool_realloc(block, size)));
    mtpool_free(block);

    for (size_t max = 0; max <= 5000; max += 5000) {
        mtpool_objpool *pool = mtpool_objpool_create(
            &(mtpool_objpool_config){.size = 64, .initial = 5000, .max = max});
        CHECK(pool && mtpool_objpool_alloc(pool) && mtpool_objpool_count(pool) == 1);
        mtpool_objpool_destroy(pool);
    }
    mtpool_trim();
    mtpool_free(mtpool_compact(survivor));
    (void)stats_now();
}

/* The first level is left out, since malloc makes system calls of its own. */
static void ask_for_basic_calls()
{
    skip_if(SANITIZED || is_emulated(), "a tool makes system calls of its own");
    serve_every_size();
    set_option(MTPOOL_OPT_SYSCALLS, 1);
    sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = name_the_call, .sa_flags = SA_SIGINFO},
              nullptr);
}

CASE(sandbox, one_thread_needs_only_the_basic_calls)
{
    ask_for_basic_calls();
    tour();
    size_t bytes;
    set_option(MTPOOL_OPT_LIMIT, MIB);
    chain_free(chain_until_refused(64, &bytes));
    check_nothing_stranded();
    _exit(0); /* a build that measures coverage would go on to write files */
}

static void tour_on_thread(size_t)
{
    tour();
}

CASE(sandbox, threads_that_contend_need_only_the_basic_calls)
{
    ask_for_basic_calls();
    set_option(MTPOOL_OPT_SHARDS, 1);
    set_option(MTPOOL_OPT_CACHE_BYTES, 256 * KIB);
    struct crowd idle = crowd_park(2, warm_every_bucket, churn);
    on_threads(3, tour_on_thread);
    crowd_wake_and_join(idle);
    check_nothing_stranded();
}
