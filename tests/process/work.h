/* Loads, threads and measurements that the cases share. All allocation goes through the door. */
#ifndef TESTS_WORK_H
#define TESTS_WORK_H

#include "case.h"
#include "door.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

/* ---- Loads ---- */

/* Allocates up to 400 blocks of both levels, fills them, checks them and frees them. */
void churn();
/* Leaves this thread's cache well stocked: 200 blocks of each size come and go. */
void warm_every_bucket();

/* Blocks linked through their first word, so that holding them takes no other memory. */
struct link {
    struct link *next;
};

struct link *chain_new(size_t bytes, size_t size);
/* Allocates until that fails, with ENOMEM, and says how many bytes it got. */
struct link *chain_until_refused(size_t size, size_t *bytes);
void chain_free(struct link *chain);

/* ---- Threads and processes ---- */

struct crowd {
    size_t count;
    struct member *members;
};

/* Threads on small stacks. Each is told its number. */
struct crowd crowd_start(size_t count, void (*body)(size_t number));
void crowd_join(struct crowd crowd);
void on_threads(size_t count, void (*body)(size_t number));

/* Returns once each thread has run `before` and gone idle. They run `after`, if any, when woken. */
struct crowd crowd_park(size_t count, void (*before)(), void (*after)());
void crowd_wake_and_join(struct crowd crowd);

/* Threads that repeat `step` until they are stopped. */
struct crowd crowd_repeat(size_t count, void (*step)(size_t number));
void crowd_stop(struct crowd crowd);

/* Forks, and checks that the child gets through `body` and ends by _exit. */
void in_child(void (*body)());

/* Ends the case with SIGALRM if it has deadlocked. */
void end_if_stuck();
/* A pause for a loop that polls. Nothing may depend on its length. */
void let_others_run();
pid_t thread_id();
/* Returns once the kernel says that the thread is blocked or gone. */
void wait_until_blocked(pid_t thread);

/* ---- Measurements ---- */

void set_option(mtpool_option option, size_t value);
/* MTPOOL_MAX_BYTES=all, which the drop-in has already. */
void serve_every_size();
/* In a checking build, validates the whole heap. No other thread may be allocating. */
void check_heap();
void check_nothing_live();
/* The same, and that a trim leaves nothing cached and next to nothing committed. */
void check_nothing_stranded();

/* Skips the case where a sanitizer's or an emulator's memory would be counted too. */
void needs_true_memory_figures();
/* The number after `label` in a file such as /proc/self/status. */
size_t number_in_file(const char *path, const char *label);
size_t resident_bytes();
size_t mapped_bytes();
size_t page_faults();
/* The kernel's khugepaged fills in any huge page that has one page left and is still advised. */
size_t bytes_advised_as_huge();
/* A huge page that is partly released is held whole until it is split. This counts those under the
 * blocks, which are in address order, and skips the case without the rights. */
size_t huge_pages_under(void *const *blocks, size_t count);
/* Skips as needs_true_memory_figures does. growth() is the rise in resident bytes since. */
void start_measuring();
size_t growth();

#endif
