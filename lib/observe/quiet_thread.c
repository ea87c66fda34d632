#include "quiet_thread.h"

#include "../base/dropin.h"
#include "../base/settings.h"

#include <link.h>
#include <sched.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

constexpr size_t STACK_BYTES = 256 * KIB;

/* It has the loader's address even if that was run as the program, when AT_BASE is 0. */
#pragma weak _r_debug

/* Constant once it is prepared. */
static struct {
    bool is_prepared; /* atomic */
    cpu_set_t cpus;   /* empty if unknown */
    size_t tls_bytes; /* which glibc takes out of a thread's stack */
    uintptr_t loader, loader_bytes;
} at_load;

static int survey_object(struct dl_phdr_info *object, size_t, void *)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_TLS)
            at_load.tls_bytes += segment->p_memsz + 2 * segment->p_align;
        if (segment->p_type == PT_LOAD && at_load.loader && object->dlpi_addr == at_load.loader)
            at_load.loader_bytes = segment->p_vaddr + segment->p_memsz;
    }
    return 0;
}

void mtp_quiet_thread_prepare()
{
    if (!setting(MTPOOL_OPT_SYSCALLS))
        sched_getaffinity(0, sizeof at_load.cpus, &at_load.cpus);
#ifdef __GLIBC__ /* musl's loader is all of libc, and adds the TLS to a stack by itself */
    at_load.loader = &_r_debug ? _r_debug.r_ldbase : 0;
#endif
    dl_iterate_phdr(survey_object, nullptr);
    __atomic_store_n(&at_load.is_prepared, true, __ATOMIC_RELEASE);
}

/* Not from the loader, which allocates while the tables that a new thread's TLS is set up from are
 * half changed. Not from a callback of dl_iterate_phdr, since that set-up takes a lock whose
 * holder, in dlopen, may be waiting for the iteration to end. The rest of libc allocates under one
 * lock that pthread_create can want, that of the default attributes, and an explicit stack size
 * avoids it. */
bool mtp_quiet_thread_may_start(const void *caller)
{
    return __atomic_load_n(&at_load.is_prepared, __ATOMIC_ACQUIRE) &&
           (uintptr_t)caller - at_load.loader >= at_load.loader_bytes &&
           !(mtpool_holds_loaders_lock_v2 && mtpool_holds_loaders_lock_v2());
}

int mtp_quiet_thread_start(pthread_t *thread, void *(*body)(void *))
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES + round_up(at_load.tls_bytes, 64 * KIB));
    sigset_t all, mine;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mine);
    int error = pthread_create(thread, &attributes, body, nullptr);
    pthread_sigmask(SIG_SETMASK, &mine, nullptr);
    pthread_attr_destroy(&attributes);

    /* Not left to the thread, which might never run beside a pinned real-time one. And not as
     * attributes, where a refusal would keep it from starting. */
    if (error == 0 && !setting(MTPOOL_OPT_SYSCALLS)) {
        pthread_setschedparam(*thread, SCHED_OTHER, &(struct sched_param){});
        pthread_setaffinity_np(*thread, sizeof at_load.cpus, &at_load.cpus);
    }
    return error;
}

void mtp_quiet_thread_settle_in()
{
    prctl(PR_SET_NAME, "mtpool");
    /* On Linux each thread has a niceness of its own, and the process's id names the first. */
    if (!setting(MTPOOL_OPT_SYSCALLS))
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, (id_t)getpid()));
}
