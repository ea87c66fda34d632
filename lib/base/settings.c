#include "settings.h"

#include "dropin.h"
#include "os.h"
#include "parse.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* ASan, LSan, MSan and TSan all define this. */
__attribute__((weak, visibility("default"))) size_t __sanitizer_get_allocated_size(const void *);

#define PREFIX "MTPOOL_"
constexpr int QUOTED_CHARS = 60;
constexpr size_t USUAL_SAMPLE_BYTES = 512 * KIB;
constexpr size_t MOST_REPORT_SECONDS = 7 * 24 * 3600;

size_t mtp_settings[OPTIONS];
static bool is_chosen[OPTIONS];
/* One more than the bucket's own batch; 0 where MTPOOL_BATCH applies. */
static size_t bucket_batches[LAST_PLAIN_BUCKET + 1];
static char report_dir[PATH_MAX];

/* `auto` is stored as 0, but a typed 0 is refused. */
static bool parse_auto_or_count(const char *text, size_t *value)
{
    *value = 0;
    return mtp_parse_is_word(text, "auto") || (mtp_parse_count(text, value) && *value > 0);
}

static bool parse_off(const char *text, size_t *value)
{
    return mtp_parse_switch(text, value) && *value == 0;
}

static bool parse_limit(const char *text, size_t *value)
{
    *value = 0;
    return mtp_parse_is_word(text, "none") || mtp_parse_is_word(text, "unlimited") ||
           mtp_parse_bytes(text, value) || parse_off(text, value);
}

static bool parse_max_bytes(const char *text, size_t *value)
{
    *value = ALL_SIZES;
    return mtp_parse_is_word(text, "all") || mtp_parse_bytes(text, value);
}

static bool parse_retain(const char *text, size_t *value)
{
    *value = AUTO_RETAIN;
    return mtp_parse_is_word(text, "auto") || mtp_parse_bytes(text, value);
}

static bool parse_background(const char *text, size_t *value)
{
    *value = AUTO_BACKGROUND;
    return mtp_parse_is_word(text, "auto") || mtp_parse_switch(text, value);
}

static bool parse_syscalls(const char *text, size_t *value)
{
    *value = mtp_parse_is_word(text, "basic");
    return *value || mtp_parse_is_word(text, "all");
}

static bool parse_profile(const char *text, size_t *value)
{
    if (!mtp_parse_switch(text, value))
        return mtp_parse_bytes(text, value);
    *value *= USUAL_SAMPLE_BYTES;
    return true;
}

static bool parse_seconds(const char *text, size_t *value)
{
    return mtp_parse_seconds(text, value) || parse_off(text, value);
}

static bool parse_format(const char *text, size_t *value)
{
    static const char *const names[] = {
        [MTPOOL_FORMAT_TEXT] = "text",
        [MTPOOL_FORMAT_JSON] = "json",
        [MTPOOL_FORMAT_PROMETHEUS] = "prometheus",
    };
    for (*value = MTPOOL_FORMAT_TEXT; *value < COUNT_OF(names); ++*value)
        if (mtp_parse_is_word(text, names[*value]))
            return true;
    return mtp_parse_switch(text, value);
}

#define SWITCH .parse = mtp_parse_switch, .most = 1, .accepts = "on or off", .words = {"off", "on"}
#define CAP                                                                                        \
    .parse = parse_limit, .most = SIZE_MAX, .accepts = "none or a size such as 512M or 1.5G",      \
    .words = {"none"}

static const struct setting {
    const char *name;
    bool (*parse)(const char *text, size_t *value);
    size_t initial, least, most;
    bool fixed;
    const char *accepts;
    const char *words[4]; /* how a message shows the smallest values */
    const char *largest;  /* and SIZE_MAX */
} rows[OPTIONS] = {
    [MTPOOL_OPT_BATCH] = {"BATCH", parse_auto_or_count, AUTO_BATCH, .most = MAX_BATCH,
                          .accepts = "auto or 1 to 4096", .words = {"auto"}},
    [MTPOOL_OPT_CACHE_BYTES] = {"CACHE_BYTES", mtp_parse_bytes, 16 * MIB, .most = SIZE_MAX,
                                .accepts = "a size such as 512k or 16M"},
    [MTPOOL_OPT_LIMIT] = {"LIMIT", CAP},
    [MTPOOL_OPT_MAX_BYTES] = {"MAX_BYTES", parse_max_bytes, MTPOOL_SMALL_BYTES,
                              .least = MTPOOL_SMALL_BYTES, .most = ALL_SIZES, .fixed = true,
                              .accepts = "all or a size from 128 up", .largest = "all"},
    [MTPOOL_OPT_SHARDS] = {"SHARDS", parse_auto_or_count, AUTO_SHARDS, .least = 1,
                           .most = MAX_SHARDS, .fixed = true, .accepts = "auto or 1 to 256",
                           .words = {"auto"}},
    [MTPOOL_OPT_HUGEPAGES] = {"HUGEPAGES", SWITCH, .initial = true},
    [MTPOOL_OPT_FORCE_MALLOC] = {"FORCE_MALLOC", SWITCH, .fixed = true},
    [MTPOOL_OPT_DEBUG] = {"DEBUG", SWITCH, .fixed = true},
    [MTPOOL_OPT_TRACE] = {"TRACE", SWITCH},
    [MTPOOL_OPT_STATS] = {"STATS", parse_format, 0, .most = MTPOOL_FORMAT_PROMETHEUS,
                          .accepts = "off, text, json or prometheus",
                          .words = {"off", "text", "json", "prometheus"}},
    [MTPOOL_OPT_RETAIN] = {"RETAIN", parse_retain, AUTO_RETAIN, .most = SIZE_MAX,
                           .accepts = "auto or a size such as 0 or 256M", .largest = "auto"},
    [MTPOOL_OPT_BACKGROUND] = {"BACKGROUND", parse_background, AUTO_BACKGROUND, .most = 1,
                               .accepts = "auto, on or off", .words = {"off", "on"},
                               .largest = "auto"},
    [MTPOOL_OPT_SYSCALLS] = {"SYSCALLS", parse_syscalls, 0, .most = 1, .fixed = true,
                             .accepts = "all or basic", .words = {"all", "basic"}},
    [MTPOOL_OPT_PROFILE] = {"PROFILE", parse_profile, 0, .most = 1024 * MIB,
                            .accepts = "on, off or a size up to 1G", .words = {"off"}},
    [MTPOOL_OPT_REPORT_SECONDS] = {"REPORT_SECONDS", parse_seconds, 0, .most = MOST_REPORT_SECONDS,
                                   .accepts = "whole seconds such as 30 or 5m, up to a week"},
    [MTPOOL_OPT_RESIDENT_LIMIT] = {"RESIDENT_LIMIT", CAP},
};

bool mtp_settings_accept(mtpool_option option, size_t value)
{
    return (size_t)option < OPTIONS &&
           ((value >= rows[option].least && value <= rows[option].most) ||
            (value == SIZE_MAX && rows[option].largest));
}

bool mtp_settings_is_fixed(mtpool_option option)
{
    return rows[option].fixed;
}

bool mtp_settings_is_chosen(mtpool_option option)
{
    return PEEK(is_chosen[option]);
}

void mtp_settings_set(mtpool_option option, size_t value)
{
    if (option == MTPOOL_OPT_MAX_BYTES && value <= LARGEST_BUCKET_BYTES)
        value = bucket_bytes(bucket_number(value));
    if (option == MTPOOL_OPT_SYSCALLS)
        mtp_os_keep_to_basics(value);
    POKE(mtp_settings[option], value);
    POKE(is_chosen[option], true);
}

const char *mtp_settings_report_dir()
{
    return *report_dir ? report_dir : nullptr;
}

size_t mtp_settings_batch(size_t number)
{
    size_t own = PEEK(bucket_batches[plain_bucket(number)]);
    return own ? own - 1 : setting(MTPOOL_OPT_BATCH);
}

bool mtp_settings_set_batch(size_t size, size_t count)
{
    if (size > largest_bucket_bytes() || count > MAX_BATCH)
        return false;
    POKE(bucket_batches[bucket_number(size)], count + 1);
    return true;
}

/* ---- The environment ---- */

/* False if the value is empty, or bad. */
static bool parse_value(const char *variable, mtpool_option option, size_t *value)
{
    const struct setting *row = &rows[option];
    const char *text = strchr(variable, '=') + 1;
    if (mtp_parse_is_empty(text))
        return false;
    if (row->parse(text, value) && (*value == row->initial || mtp_settings_accept(option, *value)))
        return true;

    size_t used = setting(option);
    char number[24];
    (void)snprintf(number, sizeof number, "%zu", used);
    const char *word = used < COUNT_OF(row->words) ? row->words[used] : nullptr;
    if (used == SIZE_MAX)
        word = row->largest;
    mtp_say("%.*s: expected %s; using %s", QUOTED_CHARS, variable, row->accepts,
            word ? word : number);
    return false;
}

/* OPTIONS if no row has this name. */
static mtpool_option option_named(const char *name)
{
    size_t option = 0;
    for (; option < OPTIONS; option++) {
        const char *rest = mtp_parse_after(name, rows[option].name);
        if (rest && *rest == '=')
            break;
    }
    return (mtpool_option)option;
}

/* The size in BATCH_<size>=, or 0. */
static size_t bucket_named(const char *name)
{
    const char *rest = mtp_parse_after(name, "BATCH_");
    char text[24] = "";
    size_t size = 0;
    if (rest && strcspn(rest, "=") < sizeof text)
        memcpy(text, rest, strcspn(rest, "="));
    mtp_parse_bytes(text, &size);
    return size;
}

static void report_unknown(const char *variable)
{
    char names[220] = "BATCH_<size>, REPORT_DIR";
    for (size_t option = 0; option < OPTIONS; option++)
        (void)snprintf(strchr(names, 0), sizeof names - strlen(names), ", %s", rows[option].name);
    mtp_say("%.*s: unknown setting, ignored; expected " PREFIX " and one of %s", QUOTED_CHARS,
            variable, names);
}

static void read_row(const char *variable, const char *name)
{
    mtpool_option option = option_named(name);
    size_t value;
    if (option < OPTIONS && parse_value(variable, option, &value))
        mtp_settings_set(option, value);
}

/* A relative path is fixed now, since a daemon changes its directory later. */
static void read_report_dir(const char *variable, const char *text)
{
    size_t length, used = 0;
    text = mtp_parse_unwrap(text, &length);
    if (length > 0 && *text != '/' && KEEPING_ERRNO(getcwd(report_dir, sizeof report_dir - 1))) {
        used = strlen(report_dir);
        report_dir[used++] = '/';
    }
    if (used + length >= sizeof report_dir) {
        mtp_say("%.*s: the path is too long; reporting on standard error", QUOTED_CHARS, variable);
        used = length = 0;
    }
    memcpy(report_dir + used, text, length);
    report_dir[used + length] = '\0';
}

static void read_other(const char *variable, const char *name)
{
    size_t size = bucket_named(name), count;
    const char *directory = mtp_parse_after(name, "REPORT_DIR=");
    if (directory) {
        read_report_dir(variable, directory);
    } else if (size == 0) {
        if (option_named(name) == OPTIONS && !mtp_parse_is_empty(strchr(name, '=') + 1))
            report_unknown(variable);
    } else if (parse_value(variable, MTPOOL_OPT_BATCH, &count) &&
               !mtp_settings_set_batch(size, count)) {
        mtp_say("%.*s: ignored; expected a size up to %zu, the largest bucket under " PREFIX
                "MAX_BYTES",
                QUOTED_CHARS, variable, largest_bucket_bytes());
    }
}

static void read_each(char *const *environment, void (*apply)(const char *, const char *))
{
    for (; environment && *environment; environment++) {
        const char *name = mtp_parse_after(*environment, PREFIX);
        if (name && strchr(name, '='))
            apply(*environment, name);
    }
}

/* Valgrind preloads its core and, for each tool that watches malloc, a second library. Under the
 * other tools, such as callgrind, the real pool is what there is to see. */
static bool valgrind_watches_malloc(char *const *environment)
{
    for (; environment && *environment; environment++) {
        const char *rest = mtp_parse_after(*environment, "LD_PRELOAD=");
        while (rest && (rest = strstr(rest, "vgpreload_")))
            if (!mtp_parse_after(rest++, "vgpreload_core"))
                return true;
    }
    return false;
}

void mtp_settings_read(char *const *environment)
{
    memset(bucket_batches, 0, sizeof bucket_batches);
    for (size_t option = 0; option < OPTIONS; option++)
        mtp_settings[option] = rows[option].initial;
    *report_dir = '\0';
    mtp_settings_set(MTPOOL_OPT_FORCE_MALLOC,
                     __sanitizer_get_allocated_size || valgrind_watches_malloc(environment));
    if (is_under_dropin())
        mtp_settings_set(MTPOOL_OPT_MAX_BYTES, ALL_SIZES);
    memset(is_chosen, 0, sizeof is_chosen);

    /* The rows come first, because the batch of a bucket depends on them. */
    read_each(environment, read_row);
    read_each(environment, read_other);
}
