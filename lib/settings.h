/* The settings: their values, their ranges, and how the environment spells them. */
#ifndef MTP_SETTINGS_H
#define MTP_SETTINGS_H

#include "report.h"

#define OPTIONS (MTPOOL_OPT_STATS + 1)
#define AUTO_BATCH 0
#define MAX_BATCH 4096
#define MAX_SHARDS 256

EXTERN size_t mtp_settings[OPTIONS];

static inline size_t setting(mtpool_option option)
{
    return PEEK(mtp_settings[option]);
}

#define TRACE(...) (unlikely(setting(MTPOOL_OPT_TRACE)) ? mtp_report(__VA_ARGS__) : (void)0)

/* Sets every default, then applies the NAME=value strings and reports those that it cannot. */
void mtp_settings_read(char *const *environment);

bool mtp_settings_accept(mtpool_option option, size_t value);
/* Whether the first allocation fixes it. */
bool mtp_settings_is_fixed(mtpool_option option);
/* Whether the environment or a call has set it. */
bool mtp_settings_is_chosen(mtpool_option option);
void mtp_settings_set(mtpool_option option, size_t value);

/* The batch of one bucket; number 0 gives that of object pools. */
size_t mtp_settings_batch(size_t bucket_number);
bool mtp_settings_set_batch(size_t size, size_t count);

#endif
