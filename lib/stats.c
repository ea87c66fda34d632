#include "stats.h"

#include "census.h"
#include "os.h"
#include "settings.h"

#include <stdarg.h>
#include <stdio.h>

enum kind { GAUGE, COUNTER };

struct field {
    const char *name;
    size_t offset;
    enum kind kind;
    const char *help;
};

#define TOTAL(name) #name, offsetof(mtpool_stats, name)
static const struct field totals[] = {
    {TOTAL(live_bytes), GAUGE, "Bytes that the program holds, at usable size"},
    {TOTAL(first_level_bytes), GAUGE, "Live bytes that came from malloc"},
    {TOTAL(cached_bytes), GAUGE, "Free bytes in threads' caches"},
    {TOTAL(committed_bytes), GAUGE, "Bytes of the pool that are in use or not yet given back"},
    {TOTAL(peak_committed_bytes), GAUGE, "The most bytes ever committed"},
    {TOTAL(threads), GAUGE, "Threads that have a cache"},
    {TOTAL(refills), COUNTER, "Batches taken from the pool"},
    {TOTAL(flushes), COUNTER, "Batches returned to the pool"},
    {TOTAL(lock_waits), COUNTER, "Times that a shard's lock was found held"},
    {TOTAL(oom_calls), COUNTER, "Calls of the out-of-memory handler"},
    {TOTAL(failures), COUNTER, "Requests that ended in ENOMEM"},
};
_Static_assert(COUNT_OF(totals) * sizeof(size_t) == sizeof(mtpool_stats), "a row for each field");

#define COLUMN(name) #name, offsetof(struct bucket_census, name)
static const struct field columns[] = {
    {COLUMN(batch), GAUGE, "The largest batch that a thread is using"},
    {COLUMN(live_bytes), GAUGE, "Bytes of a bucket that the program holds"},
    {COLUMN(cached_bytes), GAUGE, "Free bytes of a bucket in threads' caches"},
    {COLUMN(refills), COUNTER, "Batches of a bucket taken from the pool"},
    {COLUMN(flushes), COUNTER, "Batches of a bucket returned to the pool"},
};

static size_t value(const void *record, const struct field *field)
{
    return *(const size_t *)((uintptr_t)record + field->offset);
}

static size_t last_bucket(void)
{
    return bucket_number(setting(MTPOOL_OPT_MAX_BYTES));
}

struct output {
    char *buffer;
    size_t size;
    size_t length; /* of all that was put, whether it fitted or not */
};

__attribute__((format(printf, 2, 3))) static void put(struct output *out, const char *format, ...)
{
    size_t room = excess(out->size, out->length);
    va_list arguments;
    va_start(arguments, format);
    out->length += (size_t)vsnprintf(room > 0 ? out->buffer + out->length : NULL,
                                     min_size(room, KIB), format, arguments);
    va_end(arguments);
}

static void put_text(struct output *out, const struct census *census)
{
    put(out, "mtpool " MTPOOL_VERSION "\n");
    for (const struct field *field = totals; field < totals + COUNT_OF(totals); field++)
        put(out, "%-20s %13zu  %s\n", field->name, value(&census->total, field), field->help);
    put(out, "\n%6s", "size");
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        put(out, " %13s", columns[i].name);
    for (size_t number = 1; number <= last_bucket(); number++) {
        put(out, "\n%6zu", bucket_bytes(number));
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            put(out, " %13zu", value(&census->buckets[number], &columns[i]));
    }
    put(out, "\n");
}

static void put_json(struct output *out, const struct census *census)
{
    put(out, "{");
    for (const struct field *field = totals; field < totals + COUNT_OF(totals); field++)
        put(out, "\"%s\":%zu,", field->name, value(&census->total, field));
    put(out, "\"buckets\":[");
    for (size_t number = 1; number <= last_bucket(); number++) {
        put(out, "%s{\"size\":%zu", number > 1 ? "," : "", bucket_bytes(number));
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            put(out, ",\"%s\":%zu", columns[i].name, value(&census->buckets[number], &columns[i]));
        put(out, "}");
    }
    put(out, "]}\n");
}

#define METRIC_CHARS 64

static void put_metric(struct output *out, char name[METRIC_CHARS], const char *prefix,
                       const struct field *field)
{
    bool counter = field->kind == COUNTER;
    (void)snprintf(name, METRIC_CHARS, "%s%s%s", prefix, field->name, counter ? "_total" : "");
    put(out, "# HELP %s %s.\n", name, field->help);
    put(out, "# TYPE %s %s\n", name, counter ? "counter" : "gauge");
}

static void put_prometheus(struct output *out, const struct census *census)
{
    char name[METRIC_CHARS];
    for (const struct field *field = totals; field < totals + COUNT_OF(totals); field++) {
        put_metric(out, name, "mtpool_", field);
        put(out, "%s %zu\n", name, value(&census->total, field));
    }
    for (const struct field *field = columns; field < columns + COUNT_OF(columns); field++) {
        put_metric(out, name, "mtpool_bucket_", field);
        for (size_t number = 1; number <= last_bucket(); number++)
            put(out, "%s{size=\"%zu\"} %zu\n", name, bucket_bytes(number),
                value(&census->buckets[number], field));
    }
}

size_t mtp_stats_format(char *buffer, size_t size, mtpool_format format)
{
    struct output out = {buffer, size, 0};
    struct census census;
    mtp_census_take(&census);
    if (size > 0)
        buffer[0] = '\0';
    switch (format) {
    case MTPOOL_FORMAT_TEXT:
        put_text(&out, &census);
        break;
    case MTPOOL_FORMAT_JSON:
        put_json(&out, &census);
        break;
    case MTPOOL_FORMAT_PROMETHEUS:
        put_prometheus(&out, &census);
        break;
    }
    return out.length;
}

void mtp_stats_print(mtpool_format format)
{
    /* Static, since the thread that calls exit may have a small stack. No line is this long. */
    static char report[(3 * COUNT_OF(totals) + (BUCKETS + 2) * COUNT_OF(columns)) * 100];
    mtp_stats_format(report, sizeof report, format);
    mtp_os_write_stderr(report, strlen(report));
}

void mtp_stats_print_leaks(void)
{
    struct census census;
    mtp_census_take(&census);
    for (size_t number = 1; number < BUCKETS; number++) {
        size_t blocks = census.buckets[number].live_bytes / bucket_bytes(number);
        if (blocks > 0)
            mtp_report("leak: %zu block%s of %zu bytes", blocks, blocks > 1 ? "s" : "",
                       bucket_bytes(number));
    }
    if (census.buckets[0].live_bytes > 0)
        mtp_report("leak: %zu bytes in object pools", census.buckets[0].live_bytes);
    if (census.total.first_level_bytes > 0)
        mtp_report("leak: %zu bytes from malloc", census.total.first_level_bytes);
}
