#include "settings.h"

#include "dropin.h"
#include "os.h"
#include "parse.h"
#include "sizes.h"

#include <stdio.h>

#pragma weak mtpool_dropin_v1
/* ASan, LSan, MSan and TSan all define this. */
__attribute__((weak, visibility("default"))) size_t __sanitizer_get_allocated_size(const void *);

#define PREFIX "MTPOOL_"
#define QUOTED_CHARS 60

size_t mtp_settings[OPTIONS];
static bool chosen[OPTIONS];
/* One more than the bucket's own batch; 0 where MTPOOL_BATCH applies. */
static size_t bucket_batches[BUCKETS];

static size_t usable_cpus(void)
{
    uint16_t cpus[MAX_CPUS];
    return min_size(mtp_os_usable_cpus(cpus), MAX_SHARDS);
}

static bool parse_batch(const char *text, size_t *value)
{
    *value = AUTO_BATCH;
    return mtp_parse_is_word(text, "auto") || (mtp_parse_count(text, value) && *value > 0);
}

static bool parse_limit(const char *text, size_t *value)
{
    *value = 0;
    return mtp_parse_is_word(text, "none") || mtp_parse_is_word(text, "unlimited") ||
           mtp_parse_bytes(text, value) || (mtp_parse_switch(text, value) && *value == 0);
}

static bool parse_shards(const char *text, size_t *value)
{
    *value = usable_cpus();
    return mtp_parse_is_word(text, "auto") || mtp_parse_count(text, value);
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

static const struct setting {
    const char *name;
    bool (*parse)(const char *text, size_t *value);
    size_t initial, least, most;
    bool fixed;
    const char *accepts;
    const char *words[4]; /* how a message shows the smallest values */
} table[OPTIONS] = {
    [MTPOOL_OPT_BATCH] = {"BATCH", parse_batch, AUTO_BATCH, .most = MAX_BATCH,
                          .accepts = "auto or 1 to 4096", .words = {"auto"}},
    [MTPOOL_OPT_CACHE_BYTES] = {"CACHE_BYTES", mtp_parse_bytes, 16 * MIB, .most = SIZE_MAX,
                                .accepts = "a size such as 512k or 16M"},
    [MTPOOL_OPT_LIMIT] = {"LIMIT", parse_limit, 0, .most = SIZE_MAX,
                          .accepts = "none or a size such as 512M or 1.5G", .words = {"none"}},
    [MTPOOL_OPT_MAX_BYTES] = {"MAX_BYTES", mtp_parse_bytes, MTPOOL_SMALL_BYTES,
                              .least = MTPOOL_SMALL_BYTES, .most = LARGEST_BUCKET_BYTES,
                              .fixed = true, .accepts = "128 to 8192"},
    [MTPOOL_OPT_SHARDS] = {"SHARDS", parse_shards, 1, .least = 1, .most = MAX_SHARDS, .fixed = true,
                           .accepts = "auto or 1 to 256"},
    [MTPOOL_OPT_HUGEPAGES] = {"HUGEPAGES", SWITCH, .initial = true},
    [MTPOOL_OPT_FORCE_MALLOC] = {"FORCE_MALLOC", SWITCH, .fixed = true},
    [MTPOOL_OPT_DEBUG] = {"DEBUG", SWITCH, .fixed = true},
    [MTPOOL_OPT_TRACE] = {"TRACE", SWITCH},
    [MTPOOL_OPT_STATS] = {"STATS", parse_format, 0, .most = MTPOOL_FORMAT_PROMETHEUS,
                          .accepts = "off, text, json or prometheus",
                          .words = {"off", "text", "json", "prometheus"}},
};

bool mtp_settings_accept(mtpool_option option, size_t value)
{
    return (size_t)option < OPTIONS && value >= table[option].least && value <= table[option].most;
}

bool mtp_settings_is_fixed(mtpool_option option)
{
    return table[option].fixed;
}

bool mtp_settings_is_chosen(mtpool_option option)
{
    return PEEK(chosen[option]);
}

void mtp_settings_set(mtpool_option option, size_t value)
{
    if (option == MTPOOL_OPT_MAX_BYTES)
        value = bucket_bytes(bucket_number(value));
    POKE(mtp_settings[option], value);
    POKE(chosen[option], true);
}

size_t mtp_settings_batch(size_t bucket_number)
{
    size_t own = PEEK(bucket_batches[bucket_number]);
    return own ? own - 1 : setting(MTPOOL_OPT_BATCH);
}

bool mtp_settings_set_batch(size_t size, size_t count)
{
    if (size > setting(MTPOOL_OPT_MAX_BYTES) || count > MAX_BATCH)
        return false;
    POKE(bucket_batches[bucket_number(size)], count + 1);
    return true;
}

/* ---- The environment ---- */

/* False if the value is empty, or bad. */
static bool parse_value(const char *variable, mtpool_option option, size_t *value)
{
    const struct setting *row = &table[option];
    const char *text = strchr(variable, '=') + 1;
    if (mtp_parse_is_empty(text))
        return false;
    if (row->parse(text, value) && mtp_settings_accept(option, *value))
        return true;

    size_t used = setting(option);
    char number[24];
    (void)snprintf(number, sizeof number, "%zu", used);
    mtp_report("%.*s: expected %s; using %s", QUOTED_CHARS, variable, row->accepts,
               used < COUNT_OF(row->words) && row->words[used] ? row->words[used] : number);
    return false;
}

/* OPTIONS if no row has this name. */
static mtpool_option option_named(const char *name)
{
    size_t option = 0;
    for (; option < OPTIONS; option++) {
        const char *rest = mtp_parse_after(name, table[option].name);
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
    char names[160] = "BATCH_<size>";
    for (size_t option = 0; option < OPTIONS; option++)
        (void)snprintf(strchr(names, 0), sizeof names - strlen(names), ", %s", table[option].name);
    mtp_report("%.*s: unknown setting, ignored; expected " PREFIX " and one of %s", QUOTED_CHARS,
               variable, names);
}

static void read_row(const char *variable, const char *name)
{
    mtpool_option option = option_named(name);
    size_t value;
    if (option < OPTIONS && parse_value(variable, option, &value))
        mtp_settings_set(option, value);
}

static void read_other(const char *variable, const char *name)
{
    size_t size = bucket_named(name), count;
    if (size == 0) {
        if (option_named(name) == OPTIONS && !mtp_parse_is_empty(strchr(name, '=') + 1))
            report_unknown(variable);
    } else if (parse_value(variable, MTPOOL_OPT_BATCH, &count) &&
               !mtp_settings_set_batch(size, count)) {
        mtp_report("%.*s: ignored; expected a size up to %zu, which is " PREFIX "MAX_BYTES",
                   QUOTED_CHARS, variable, setting(MTPOOL_OPT_MAX_BYTES));
    }
}

static void read_each(char *const *environment, void (*read)(const char *, const char *))
{
    for (; environment && *environment; environment++) {
        const char *name = mtp_parse_after(*environment, PREFIX);
        if (name && strchr(name, '='))
            read(*environment, name);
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
        mtp_settings[option] = table[option].initial;
    mtp_settings_set(MTPOOL_OPT_SHARDS, usable_cpus());
    mtp_settings_set(MTPOOL_OPT_FORCE_MALLOC,
                     __sanitizer_get_allocated_size || valgrind_watches_malloc(environment));
    if (&mtpool_dropin_v1)
        mtp_settings_set(MTPOOL_OPT_MAX_BYTES, mtpool_dropin_v1.max_bytes);
    memset(chosen, 0, sizeof chosen);

    /* The rows come first, because the batch of a bucket depends on them. */
    read_each(environment, read_row);
    read_each(environment, read_other);
}
