/* Which shard a thread uses. The pool, the page heap and the allocator's records are all split into
 * the same shards, one for each CPU, so that running threads seldom meet at a lock. */
#ifndef MTP_CPU_H
#define MTP_CPU_H

#include "settings.h"

/* The shard of the CPU that this thread is on. */
size_t mtp_shard_of_cpu();
/* Before any thread has asked: how many shards there is room for. */
void mtp_shard_set_limit(size_t count);
/* The shards in use are those below this number, which only grows. */
size_t mtp_shard_count();
/* How many there are likely to be, once threads have run everywhere. */
size_t mtp_shard_forecast();
/* How many CPUs the process runs on, as far as is known. */
size_t mtp_cpu_count();

#endif
