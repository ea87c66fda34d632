/* All that mtpool asks of the system. No call changes errno or is a cancellation point. */
#ifndef MTP_OS_H
#define MTP_OS_H

#include "base.h"

/* Zeroed pages, or NULL. They lie at `hint` if that is free. An alignment of 1 is a page's. */
void *mtp_os_map(size_t bytes, size_t alignment, uintptr_t hint);
void mtp_os_unmap(void *start, size_t bytes);
/* A random address, far from where the system puts other mappings; 0 where addresses are scarce. */
uintptr_t mtp_os_quiet_address(size_t alignment);

/* Drops the pages, and says whether they are gone. */
bool mtp_os_release(void *start, size_t bytes);
/* Pages in memory that no other thread is using, and keeps what it holds. */
void mtp_os_touch(void *start, size_t bytes);
/* These two are advice, which the system may refuse. The first pages memory in. */
void mtp_os_populate(void *start, size_t bytes);
void mtp_os_advise_huge(void *start, size_t bytes, bool huge);

/* Runs a full memory fence on every thread of the process, if the system allows. */
bool mtp_os_fence_threads(void);

#define MAX_CPUS 1024
/* Any number at all, if the system will not say. */
unsigned mtp_os_cpu(void);
/* Lists the CPUs that this thread may run on, and returns their count: at least 1. */
size_t mtp_os_usable_cpus(uint16_t cpus[MAX_CPUS]);

/* Cheap, and good to a few milliseconds. */
uint64_t mtp_os_milliseconds(void);
/* A sleep just long enough to let a thread of any priority run. */
void mtp_os_nap(void);
uint64_t mtp_os_random(void);
/* NULL in a set-uid program. */
char *const *mtp_os_environment(void);
void mtp_os_write_stderr(const char *text, size_t length);

#endif
