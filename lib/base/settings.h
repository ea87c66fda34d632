/* The settings: their values, their ranges, and how the environment spells them. */
#ifndef MTP_SETTINGS_H
#define MTP_SETTINGS_H

#include "message.h"
#include "sizes.h"

constexpr size_t OPTIONS = MTPOOL_OPT_RESIDENT_LIMIT + 1;
constexpr size_t AUTO_BATCH = 0;
constexpr size_t AUTO_SHARDS = 0;
constexpr size_t AUTO_RETAIN = SIZE_MAX;
constexpr size_t AUTO_BACKGROUND = SIZE_MAX;
constexpr size_t ALL_SIZES = SIZE_MAX;
constexpr size_t MAX_BATCH = 4096;
constexpr size_t MAX_SHARDS = 256;

EXTERN size_t mtp_settings[OPTIONS];

static inline size_t setting(mtpool_option option)
{
    return PEEK(mtp_settings[option]);
}

static inline bool is_debugging()
{
    return unlikely(setting(MTPOOL_OPT_DEBUG));
}

static inline bool is_profiling()
{
    return unlikely(setting(MTPOOL_OPT_PROFILE));
}

static inline size_t largest_bucket_bytes()
{
    return min_size(setting(MTPOOL_OPT_MAX_BYTES), LARGEST_BUCKET_BYTES);
}

#define TRACE(...) (unlikely(setting(MTPOOL_OPT_TRACE)) ? mtp_say(__VA_ARGS__) : (void)0)

/* Sets every default, then applies the NAME=value strings and reports those that it cannot. */
void mtp_settings_read(char *const *environment);

bool mtp_settings_accept(mtpool_option option, size_t value);
/* Whether the first allocation fixes it. */
bool mtp_settings_is_fixed(mtpool_option option);
/* Whether the environment or a call has set it. */
bool mtp_settings_is_chosen(mtpool_option option);
void mtp_settings_set(mtpool_option option, size_t value);

/* MTPOOL_REPORT_DIR, as an absolute path; or NULL. */
const char *mtp_settings_report_dir();

/* The batch of one bucket; number 0 gives that of object pools. */
size_t mtp_settings_batch(size_t number);
bool mtp_settings_set_batch(size_t size, size_t count);

#endif
