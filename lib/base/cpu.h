/* Which shard a thread uses. The pool, the page heap and the allocator's records are all split into
 * the same shards, one for each CPU, so that running threads seldom meet at a lock. */
#ifndef MTP_CPU_H
#define MTP_CPU_H

#include "settings.h"

EXTERN THREAD_LOCAL size_t mtp_my_shard;

/* Moves this thread to the shard of the CPU that it is on. A thread does that when it starts, wakes
 * to an emptied cache, or meets another in its shard. To follow every migration would leave partly
 * used spans and huge pages in every shard, even for a program with one thread. */
void mtp_shard_follow_cpu(void);
/* Before any thread has moved: how many shards there is room for. */
void mtp_shard_set_limit(size_t count);
/* The shards in use are those below this number, which only grows. */
size_t mtp_shard_count(void);
/* How many there are likely to be, once threads have run everywhere. */
size_t mtp_shard_forecast(void);
/* How many CPUs the process runs on, as far as is known. */
size_t mtp_cpu_count(void);

#endif
