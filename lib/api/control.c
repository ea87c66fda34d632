/* The entry points that steer and observe: settings, giving back, statistics and the profile. */
#include "../cache/reclaim.h"
#include "../objpool/lanes.h"
#include "../observe/census.h"
#include "../observe/profile.h"
#include "../observe/report.h"
#include "../observe/stats.h"
#include "../pool/surplus.h"
#include "oom.h"
#include "process.h"

#include <errno.h>

static void empty_every_list()
{
    mtp_gate_enter();
    mtp_lanes_empty_all();
    mtp_reclaim_all(mtp_my_cache);
    mtp_gate_leave();
}

/* ---- Settings ---- */

static void before_setting(mtpool_option option, size_t value)
{
    if (option == MTPOOL_OPT_LIMIT || option == MTPOOL_OPT_RESIDENT_LIMIT)
        POKE(mtp_only_malloc_above, SIZE_MAX);
    /* A reclaim also tells the meter what the ledgers hold, which a new limit needs at once. */
    if (option == MTPOOL_OPT_LIMIT)
        empty_every_list();
    if (option == MTPOOL_OPT_RESIDENT_LIMIT) {
        struct census census;
        mtp_census_take(&census);
        POKE(mtp_totals.first_level, census.total.first_level_bytes);
    }
    if (option == MTPOOL_OPT_PROFILE && value != 0 && !is_profiling()) {
        mtp_stack_prepare();
        mtp_samples_remove_all();
    }
}

static void after_setting(mtpool_option option)
{
    if (option == MTPOOL_OPT_BATCH || option == MTPOOL_OPT_CACHE_BYTES ||
        option == MTPOOL_OPT_LIMIT || option == MTPOOL_OPT_PROFILE)
        empty_every_list();
    /* Frees are no longer seen, so the samples would go stale. */
    if (option == MTPOOL_OPT_PROFILE && !is_profiling())
        mtp_samples_remove_all();
    if (option == MTPOOL_OPT_RETAIN || option == MTPOOL_OPT_BACKGROUND ||
        option == MTPOOL_OPT_RESIDENT_LIMIT) {
        mtp_gate_enter();
        mtp_surplus_count();
        mtp_surplus_after_return();
        mtp_gate_leave();
    }
    if (option == MTPOOL_OPT_BACKGROUND || option == MTPOOL_OPT_REPORT_SECONDS)
        mtp_background_reconsider();
}

int mtpool_set_option(mtpool_option option, size_t value)
{
    mtp_process_read_settings();
    if (!mtp_settings_accept(option, value))
        return EINVAL;
    if (mtp_settings_is_fixed(option))
        return mtp_process_configure(option, value) ? 0 : EBUSY;
    before_setting(option, value);
    mtp_settings_set(option, value);
    mtp_process_note_settings();
    after_setting(option);
    return 0;
}

size_t mtpool_get_option(mtpool_option option)
{
    mtp_process_read_settings();
    if (option == MTPOOL_OPT_CACHE_BYTES)
        return mtp_budget_bytes();
    if (option == MTPOOL_OPT_SHARDS)
        return mtp_shard_forecast();
    return (size_t)option < OPTIONS ? setting(option) : 0;
}

int mtpool_set_batch(size_t size, size_t count)
{
    mtp_process_read_settings();
    if (!mtp_settings_set_batch(size, count))
        return EINVAL;
    empty_every_list();
    return 0;
}

/* ---- Giving back ---- */

void mtpool_thread_flush()
{
    mtp_cache_empty(mtp_my_cache);
}

size_t mtpool_trim()
{
    if (!mtp_process_has_started())
        return 0;
    /* Flushes release pages by themselves, and those count too. */
    size_t before = PEEK(mtp_totals.released);
    empty_every_list();
    mtp_gate_enter();
    mtp_surplus_release_all();
    mtp_gate_leave();
    return PEEK(mtp_totals.released) - before;
}

/* ---- Looking inside ---- */

void mtpool_get_stats_sized(mtpool_stats *stats, size_t size)
{
    struct census census;
    mtp_process_read_settings();
    mtp_census_take(&census);
    memset(stats, 0, size);
    memcpy(stats, &census.total, min_size(size, sizeof census.total));
    mark_as_written(stats, size);
}

size_t mtpool_format_stats(char *buffer, size_t size, mtpool_format format)
{
    struct output out = {.buffer = buffer, .size = size};
    mtp_process_read_settings();
    if (size > 0)
        buffer[0] = '\0';
    mtp_stats_put(&out, format, 0);
    mark_as_written(buffer, min_size(size, out.length + 1));
    return out.length;
}

int mtpool_write_profile(int fd)
{
    return mtp_report_profile(fd);
}
