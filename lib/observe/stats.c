#include "stats.h"

#include "../base/settings.h"
#include "census.h"

#include <stdio.h>
#include <time.h>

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
    {TOTAL(retained_bytes), GAUGE, "Bytes of free pages that are not yet given back"},
    {TOTAL(released_bytes), COUNTER, "Bytes of pages given back to the system"},
    {TOTAL(sleeps), COUNTER, "Times that a thread slept in the library"},
    {TOTAL(caches_taken), COUNTER, "Times that another thread emptied a thread's cache"},
};
static_assert(COUNT_OF(totals) * sizeof(size_t) == sizeof(mtpool_stats), "a row for each field");

#define COLUMN(name) #name, offsetof(struct bucket_census, name)
static const struct field columns[] = {
    {COLUMN(batch), GAUGE, "The largest batch that a thread is using"},
    {COLUMN(live_bytes), GAUGE, "Bytes of a bucket that the program holds"},
    {COLUMN(cached_bytes), GAUGE, "Free bytes of a bucket in threads' caches"},
    {COLUMN(refills), COUNTER, "Batches of a bucket taken from the pool"},
    {COLUMN(flushes), COUNTER, "Batches of a bucket returned to the pool"},
};

static size_t value_of(const void *record, const struct field *field)
{
    return *(const size_t *)((uintptr_t)record + field->offset);
}

static size_t last_bucket()
{
    return bucket_number(largest_bucket_bytes());
}

static void put_text(struct output *out, const struct census *census)
{
    mtp_put(out, "mtpool " MTPOOL_VERSION "\n");
    for (const struct field *field = totals; field < totals + COUNT_OF(totals); field++)
        mtp_put(out, "%-20s %13zu  %s\n", field->name, value_of(&census->total, field),
                field->help);
    mtp_put(out, "\n%6s", "size");
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        mtp_put(out, " %13s", columns[i].name);
    for (size_t number = 1; number <= last_bucket(); number++) {
        mtp_put(out, "\n%6zu", bucket_bytes(number));
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            mtp_put(out, " %13zu", value_of(&census->buckets[number], &columns[i]));
    }
    mtp_put(out, "\n");
}

static void put_json(struct output *out, const struct census *census)
{
    mtp_put(out, "{");
    for (const struct field *field = totals; field < totals + COUNT_OF(totals); field++)
        mtp_put(out, "\"%s\":%zu,", field->name, value_of(&census->total, field));
    mtp_put(out, "\"buckets\":[");
    for (size_t number = 1; number <= last_bucket(); number++) {
        mtp_put(out, "%s{\"size\":%zu", number > 1 ? "," : "", bucket_bytes(number));
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            mtp_put(out, ",\"%s\":%zu", columns[i].name,
                    value_of(&census->buckets[number], &columns[i]));
        mtp_put(out, "}");
    }
    mtp_put(out, "]}\n");
}

constexpr size_t METRIC_CHARS = 64;

static void put_metric(struct output *out, char name[METRIC_CHARS], const char *prefix,
                       const struct field *field)
{
    bool counter = field->kind == COUNTER;
    (void)snprintf(name, METRIC_CHARS, "%s%s%s", prefix, field->name, counter ? "_total" : "");
    mtp_put(out, "# HELP %s %s.\n", name, field->help);
    mtp_put(out, "# TYPE %s %s\n", name, counter ? "counter" : "gauge");
}

static void put_prometheus(struct output *out, const struct census *census, long pid)
{
    char name[METRIC_CHARS], only_label[32] = "", first_label[32] = "";
    if (pid != 0) {
        (void)snprintf(only_label, sizeof only_label, "{pid=\"%ld\"}", pid);
        (void)snprintf(first_label, sizeof first_label, "pid=\"%ld\",", pid);
        /* A file outlives its process, and a collector goes on reading it. */
        put_metric(
            out, name, "mtpool_",
            &(struct field){"report_timestamp_seconds", 0, GAUGE, "When this file was written"});
        mtp_put(out, "%s%s %lld\n", name, only_label, (long long)time(nullptr));
    }
    for (const struct field *field = totals; field < totals + COUNT_OF(totals); field++) {
        put_metric(out, name, "mtpool_", field);
        mtp_put(out, "%s%s %zu\n", name, only_label, value_of(&census->total, field));
    }
    for (const struct field *field = columns; field < columns + COUNT_OF(columns); field++) {
        put_metric(out, name, "mtpool_bucket_", field);
        for (size_t number = 1; number <= last_bucket(); number++)
            mtp_put(out, "%s{%ssize=\"%zu\"} %zu\n", name, first_label, bucket_bytes(number),
                    value_of(&census->buckets[number], field));
    }
}

void mtp_stats_put(struct output *out, mtpool_format format, long pid)
{
    struct census census;
    mtp_census_take(&census);
    switch (format) {
    case MTPOOL_FORMAT_TEXT:
        put_text(out, &census);
        break;
    case MTPOOL_FORMAT_JSON:
        put_json(out, &census);
        break;
    case MTPOOL_FORMAT_PROMETHEUS:
        put_prometheus(out, &census, pid);
        break;
    }
}

void mtp_stats_say_leaks()
{
    struct census census;
    mtp_census_take(&census);
    for (size_t number = 1; number < COUNT_OF(census.buckets); number++) {
        size_t blocks =
            (census.buckets[number].live_bytes + bucket_bytes(number) - 1) / bucket_bytes(number);
        if (blocks > 0)
            mtp_say("leak: %zu block%s of %zu bytes", blocks, blocks > 1 ? "s" : "",
                    bucket_bytes(number));
    }
    if (census.large_bytes > 0)
        mtp_say("leak: %zu bytes in large blocks", census.large_bytes);
    if (census.buckets[0].live_bytes > 0)
        mtp_say("leak: %zu bytes in object pools", census.buckets[0].live_bytes);
    if (census.total.first_level_bytes > 0)
        mtp_say("leak: %zu bytes from malloc", census.total.first_level_bytes);
}
