/* A CPU gets its shard when a thread first moves to it. The affinity at start is no guide, since
 * the thread that loads the library may be pinned already. */
#include "cpu.h"

#include "os.h"

constexpr size_t MAX_CPUS = 1024;
/* Where the system will not say which CPU a thread is on, threads take this many shards in turn. */
constexpr size_t BLIND_SHARDS = 8;

/* All atomic. */
static uint16_t turn_of_cpu[MAX_CPUS]; /* 1 for the first that was seen, and so on; or 0 */
static size_t cpus_seen, usable_cpus, blind_moves, shard_limit = MAX_SHARDS;

void mtp_shard_set_limit(size_t count)
{
    POKE(shard_limit, count);
}

static size_t most_shards()
{
    size_t chosen = setting(MTPOOL_OPT_SHARDS);
    return min_size(chosen == AUTO_SHARDS ? MAX_SHARDS : chosen, PEEK(shard_limit));
}

size_t mtp_shard_of_cpu()
{
    int cpu = mtp_os_cpu();
    size_t index = cpu >= 0 ? (size_t)cpu % MAX_CPUS
                            : __atomic_fetch_add(&blind_moves, 1, __ATOMIC_RELAXED) % BLIND_SHARDS;
    size_t turn = __atomic_load_n(&turn_of_cpu[index], __ATOMIC_ACQUIRE);
    if (unlikely(turn == 0)) {
        turn = __atomic_add_fetch(&cpus_seen, 1, __ATOMIC_RELAXED);
        __atomic_store_n(&turn_of_cpu[index], (uint16_t)turn, __ATOMIC_RELEASE);
    }
    return (turn - 1) % most_shards();
}

size_t mtp_shard_count()
{
    return min_size(max_size(PEEK(cpus_seen), 1), most_shards());
}

size_t mtp_cpu_count()
{
    if (PEEK(usable_cpus) == 0)
        POKE(usable_cpus, max_size(mtp_os_usable_cpus(), 1));
    return max_size(PEEK(usable_cpus), PEEK(cpus_seen));
}

size_t mtp_shard_forecast()
{
    return setting(MTPOOL_OPT_SHARDS) == AUTO_SHARDS ? min_size(mtp_cpu_count(), most_shards())
                                                     : most_shards();
}
