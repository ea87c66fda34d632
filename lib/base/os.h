/* What the allocator asks of the system, apart from what its reports and its background thread
 * need. No call changes errno or is a cancellation point. */
#ifndef MTP_OS_H
#define MTP_OS_H

#include "base.h"

#include <errno.h>

#define KEEPING_ERRNO(call)                                                                        \
    __extension__({                                                                                \
        int errno_ = errno;                                                                        \
        __auto_type result_ = (call);                                                              \
        errno = errno_;                                                                            \
        result_;                                                                                   \
    })

/* MTPOOL_SYSCALLS=basic. The calls marked "optional" below then fail without asking the system. */
void mtp_os_keep_to_basics(bool on);

/* ---- Mappings ---- */

size_t mtp_os_page_bytes();
/* Zeroed pages, or NULL. They lie at `hint` if that is free, and are otherwise aligned. */
void *mtp_os_map(size_t bytes, size_t alignment, uintptr_t hint);
/* The same, with no hint, on small pages even where the system's default is huge ones. */
void *mtp_os_map_small(size_t bytes, size_t alignment);
/* What the slot points to, mapped now by whichever thread is first; or NULL. */
void *mtp_os_map_once(void **slot, size_t bytes);
bool mtp_os_unmap(void *start, size_t bytes);
/* Both grow a mapping, or leave it whole. The second may move it to any page, and returns where it
 * is now. It needs no more address space than the new length. */
bool mtp_os_extend(void *start, size_t old_bytes, size_t bytes);
void *mtp_os_remap(void *start, size_t old_bytes, size_t bytes);
/* Optional. The most that the process may map, and the machine's memory; or SIZE_MAX. */
size_t mtp_os_address_limit();
size_t mtp_os_physical_bytes();
/* A random address, far from where the system puts other mappings; 0 where addresses are scarce. */
uintptr_t mtp_os_quiet_address(size_t alignment);

/* ---- Pages ---- */

/* Both drop the pages, and say whether the system agreed. The second is for pages that nobody else
 * may be using, and makes sure that they read as zero. */
bool mtp_os_release(void *start, size_t bytes);
bool mtp_os_release_to_zero(void *start, size_t bytes);
/* Faults a range in, and keeps its contents. No other thread may be using it. */
void mtp_os_touch(void *start, size_t bytes);
/* Optional, and only advice. */
bool mtp_os_populate(void *start, size_t bytes);
bool mtp_os_advise_huge(void *start, size_t bytes, bool huge);
/* Optional. Neither splits a huge page that another process shares. The first may drop its page.
 * The second is for huge pages that have holes already. */
void mtp_os_split_huge_page(void *unwanted_page);
void mtp_os_split_holed_pages(void *start, size_t bytes);

constexpr size_t MOST_RESIDENCE_BYTES = 2 * MIB;
/* Optional. How much of some whole pages is in memory: all, if the system does not say. */
size_t mtp_os_resident_bytes(void *start, size_t bytes);
/* Optional. Whether nothing is mapped there. */
bool mtp_os_is_unmapped(const void *address);

/* ---- Threads ---- */

/* Optional. Runs a full memory fence on every thread of the process. The first one takes many
 * milliseconds, unless it was prepared for while the process had one thread. */
bool mtp_os_fence_threads();
bool mtp_os_prepare_fence();
/* Optional. The CPU that this thread is on, or -1; and how many the process may run on, or 0. */
int mtp_os_cpu();
size_t mtp_os_usable_cpus();

long mtp_os_process_id();
/* True only if the process has never had a second thread. */
bool mtp_os_has_had_one_thread();
/* Optional. How many threads the process has now, or 0. */
size_t mtp_os_thread_count();

/* Robust mutexes need a system call, which MTPOOL_SYSCALLS=basic forbids unless libc has made it
 * already, as glibc has. */
bool mtp_os_allows_robust_mutexes();

constexpr size_t FOREVER = 0;
/* Sleeps while the word has this value, or until woken. False after a timeout or a signal. */
bool mtp_os_wait(int *word, int value, long microseconds);
void mtp_os_wake_all(int *word);
/* A sleep just long enough to let a thread of any priority run. */
void mtp_os_nap();
/* Optional. */
void mtp_os_yield();

/* ---- The rest ---- */

/* Cheap, and good to a few milliseconds. */
uint64_t mtp_os_milliseconds();
/* The time that this thread has been running. */
uint64_t mtp_os_cpu_microseconds();
uint64_t mtp_os_random();
/* NULL in a set-uid program. */
char *const *mtp_os_environment();
/* Writes all of it. Returns 0 or an errno value. */
int mtp_os_write(int fd, const char *text, size_t length);

#endif
