/* The whole library, from the bottom layer up: cc -std=gnu23 -O2 -pthread -Iinclude -c lib/mtpool.c
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

/* Every name that is declared after these is hidden, unless it is marked as public. */
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>
#ifdef __GLIBC__
#include <execinfo.h>
#endif
#if defined(__x86_64__) && __has_include(<sys/platform/x86.h>)
#include <immintrin.h>
#include <sys/platform/x86.h>
#endif
#pragma GCC visibility push(hidden)

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "api/entries.c"

#include "base/cpu.c"
#include "base/gate.c"
#include "base/lock.c"
#include "base/message.c"
#include "base/meta.c"
#include "base/os.c"
#include "base/parse.c"
#include "base/settings.c"
#include "base/sizes.c"
#include "base/ticker.c"

#include "pages/contents.c"
#include "pages/growth.c"
#include "pages/heap.c"
#include "pages/huge.c"
#include "pages/mapping.c"
#include "pages/mend.c"
#include "pages/pagemap.c"
#include "pages/release.c"
#include "pages/retain.c"
#include "pages/zone.c"

#include "pool/bin.c"
#include "pool/bucket.c"
#include "pool/first_level.c"
#include "pool/idle.c"
#include "pool/large.c"
#include "pool/limit.c"
#include "pool/mend.c"
#include "pool/pool.c"
#include "pool/span.c"
#include "pool/spares.c"
#include "pool/surplus.c"
#include "pool/sweep.c"
#include "pool/vector.c"

#include "cache/alive.c"
#include "cache/batch.c"
#include "cache/block.c"
#include "cache/budget.c"
#include "cache/cache.c"
#include "cache/lease.c"
#include "cache/list.c"
#include "cache/miss.c"
#include "cache/reclaim.c"
#include "cache/registry.c"
#include "cache/room.c"
#include "cache/runs.c"

#include "objpool/roll.c"
#include "objpool/store_lanes.c"
#include "objpool/store_malloc.c"
#include "objpool/store_spans.c"

#include "debug/malloc_blocks.c"
#include "debug/pool_blocks.c"

#include "observe/background.c"
#include "observe/census.c"
#include "observe/housekeeping.c"
#include "observe/output.c"
#include "observe/profile.c"
#include "observe/quiet_thread.c"
#include "observe/report.c"
#include "observe/report_dir.c"
#include "observe/samples.c"
#include "observe/stack.c"
#include "observe/stats.c"
#include "observe/validate.c"

#include "api/alloc.c"
#include "api/arena.c"
#include "api/control.c"
#include "api/fork.c"
#include "api/free.c"
#include "api/objpool.c"
#include "api/oom.c"
#include "api/process.c"
#include "api/resize.c"
#include "api/thread_exit.c"
#include "api/unload.c"
/* NOLINTEND(bugprone-suspicious-include) */
