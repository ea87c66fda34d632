/* The entry points that steer and observe: settings, giving back and statistics. */
#include "census.h"
#include "chunk.h"
#include "process.h"
#include "reclaim.h"
#include "stats.h"

#include <errno.h>

int mtpool_set_option(mtpool_option option, size_t value)
{
    mtp_process_read_settings();
    if (!mtp_settings_accept(option, value))
        return EINVAL;
    if (mtp_settings_is_fixed(option))
        return mtp_process_configure(option, value) ? 0 : EBUSY;

    bool shapes_caches = option == MTPOOL_OPT_BATCH || option == MTPOOL_OPT_CACHE_BYTES ||
                         option == MTPOOL_OPT_LIMIT;
    /* A reclaim also tells the meter what the ledgers hold, which a new limit needs at once. */
    if (option == MTPOOL_OPT_LIMIT)
        mtp_reclaim_all();
    mtp_settings_set(option, value);
    if (shapes_caches)
        mtp_reclaim_all();
    return 0;
}

size_t mtpool_get_option(mtpool_option option)
{
    mtp_process_read_settings();
    if (option == MTPOOL_OPT_CACHE_BYTES)
        return mtp_budget_bytes();
    return (size_t)option < OPTIONS ? setting(option) : 0;
}

int mtpool_set_batch(size_t size, size_t count)
{
    mtp_process_read_settings();
    if (!mtp_settings_set_batch(size, count))
        return EINVAL;
    mtp_reclaim_all();
    return 0;
}

void mtpool_thread_flush(void)
{
    empty_my_cache();
}

size_t mtpool_trim(void)
{
    /* Flushes release pages by themselves, and those count too. */
    size_t before = mtp_chunk_released_bytes();
    mtp_reclaim_all();
    mtp_reclaim_arrays();
    mtp_shard_release_all();
    return mtp_chunk_released_bytes() - before;
}

void mtpool_get_stats_sized(mtpool_stats *stats, size_t size)
{
    struct census census;
    mtp_process_read_settings();
    mtp_census_take(&census);
    memset(stats, 0, size);
    memcpy(stats, &census.total, min_size(size, sizeof census.total));
}

/* For callers without the header, who cannot pass a size: the fields of version 0.1 and no more. */
void(mtpool_get_stats)(mtpool_stats *stats)
{
    mtpool_get_stats_sized(stats, offsetof(mtpool_stats, failures) + sizeof stats->failures);
}

size_t mtpool_format_stats(char *buffer, size_t size, mtpool_format format)
{
    mtp_process_read_settings();
    return mtp_stats_format(buffer, size, format);
}
