#include "unit.h"

#include <stdio.h>
#include <stdlib.h>

static const mtpool_format formats[] = {MTPOOL_FORMAT_TEXT, MTPOOL_FORMAT_JSON,
                                        MTPOOL_FORMAT_PROMETHEUS};

static const char *report(mtpool_format format)
{
    static char text[64 * KIB];
    cr_assert(mtpool_format_stats(text, sizeof text, format) < sizeof text);
    return text;
}

static bool give_up(size_t size)
{
    return size == 0;
}

/* Leaves the fields different from each other, so that none can stand in for another. */
static mtpool_stats do_some_work()
{
    void *blocks[1000];
    set_option(MTPOOL_OPT_LIMIT, MIB);
    mtpool_set_oom_handler(give_up);
    cr_assert(mtpool_alloc(MIB / 2));
    for (int i = 0; i < 2; i++)
        cr_assert_not(mtpool_alloc(MIB / 2) || mtpool_try_alloc(MIB / 2));
    cr_assert_eq(mtpool_set_batch(48, 30), 0);
    free_each(allocate_up_to(1000, 128, blocks), blocks);
    mtpool_trim();
    assert_size(allocate_up_to(100, 48, blocks), 100);
    return stats_now();
}

static void assert_jq(const char *json, const char *filter, const char *expected)
{
    struct run run =
        RUN(.argv = LIST("jq", "--join-output", "--compact-output", filter), .input = json);
    assert_exit(&run, 0);
    cr_assert_str_eq(run.out, expected, "%s is %s, not %s", filter, run.out, expected);
    run_free(&run);
}

/* Returns a line for each sample: type, name, labels and value. */
static struct run parse_prometheus(const char *text)
{
    struct run run = RUN(.argv = LIST("/usr/bin/python3", SOURCE("tests/unit/read_prometheus.py")),
                         .input = text);
    assert_exit(&run, 0);
    return run;
}

TEST(statistics, start_at_zero)
{
    mtpool_stats stats = stats_now();
    cr_assert(is_zero(&stats, sizeof stats));
}

TEST_EVERY_MODE(statistics, count_live_blocks_at_their_usable_size)
{
    void *blocks[300];
    size_t live = 0, first_level = 0;
    for (size_t size = 0; size < COUNT(blocks); size++) {
        blocks[size] = mtpool_alloc(size);
        live += mtpool_usable_size(blocks[size]);
        first_level += mtpool_owns(blocks[size]) ? 0 : mtpool_usable_size(blocks[size]);
        assert_size(stats_now().live_bytes, live);
        assert_size(stats_now().first_level_bytes, first_level);
    }
    free_each(COUNT(blocks), blocks);
    assert_nothing_live();
    assert_size(stats_now().first_level_bytes, 0);
}

TEST(statistics, see_an_inline_free_move_bytes_from_live_to_cached)
{
    void *block = mtpool_alloc(40);
    mtpool_stats expected = stats_now();
    expected.live_bytes -= 40;
    expected.cached_bytes += 40;
    mtpool_free_sized(block, 40);
    mtpool_stats after = stats_now();
    cr_assert_arr_eq(&after, &expected, sizeof after);
}

TEST(statistics, count_events_and_remember_the_peak)
{
    mtpool_stats stats = do_some_work();
    assert_size(stats.threads, 1);
    assert_size(stats.oom_calls, 2);
    assert_size(stats.failures, 4);
    assert_size(stats.lock_waits, 0);
    assert_size(stats.committed_bytes, 64 * KIB);
    cr_assert(stats.peak_committed_bytes >= 1000 * 128);
    cr_assert(stats.refills > 4 && stats.flushes > 0);
}

TEST(statistics, fill_an_older_or_a_newer_struct)
{
    cr_assert(mtpool_alloc(8));
    struct {
        mtpool_stats known;
        size_t added;
    } newer = {.known.cached_bytes = 1, .added = 1};
    mtpool_get_stats_sized(&newer.known, offsetof(mtpool_stats, cached_bytes));
    assert_size(newer.known.live_bytes, 8);
    assert_size(newer.known.cached_bytes, 1);
    mtpool_get_stats_sized((mtpool_stats *)(void *)&newer, sizeof newer);
    assert_size(newer.added, 0);
}

TEST(reports, are_cut_short_as_by_snprintf)
{
    do_some_work();
    for (size_t i = 0; i < COUNT(formats); i++) {
        const char *whole = report(formats[i]);
        size_t length = strlen(whole);
        assert_size(mtpool_format_stats(nullptr, 0, formats[i]), length);
        char *part = malloc(length + 2);
        for (size_t size = 1; size <= length + 1; size++) {
            part[size] = '#';
            assert_size(mtpool_format_stats(part, size, formats[i]), length);
            cr_assert(strlen(part) == size - 1 && memcmp(part, whole, size - 1) == 0);
            cr_assert(part[size] == '#');
        }
        free(part);
    }
}

TEST(reports, of_an_unknown_format_are_empty)
{
    char text[] = "old";
    assert_size(mtpool_format_stats(text, sizeof text, (mtpool_format)99), 0);
    cr_assert_str_empty(text);
}

TEST(reports, as_text_show_totals_and_buckets)
{
    do_some_work();
    const char *text = report(MTPOOL_FORMAT_TEXT);
    assert_contains(text, "live");
    assert_contains(text, "batch");
    assert_contains(text, " 48 ");
    assert_contains(text, " 30 ");
}

TEST(reports, as_json_have_every_field_under_its_name)
{
    mtpool_stats s = do_some_work();
    char expected[256];
    snprintf(expected, sizeof expected, "[%zu,%zu,%zu,%zu,%zu,%zu,%zu,%zu,%zu,%zu,%zu]",
             s.live_bytes, s.first_level_bytes, s.cached_bytes, s.committed_bytes,
             s.peak_committed_bytes, s.threads, s.refills, s.flushes, s.lock_waits, s.oom_calls,
             s.failures);
    assert_jq(report(MTPOOL_FORMAT_JSON),
              "[.live_bytes, .first_level_bytes, .cached_bytes, .committed_bytes,"
              " .peak_committed_bytes, .threads, .refills, .flushes, .lock_waits, .oom_calls,"
              " .failures]",
              expected);
}

TEST(reports, have_the_retained_bytes)
{
    void *blocks[5000];
    set_option(MTPOOL_OPT_RETAIN, 16 * MIB);
    free_each(allocate_up_to(COUNT(blocks), 128, blocks), blocks);
    mtpool_thread_flush();
    mtpool_stats stats = stats_now();
    cr_assert(stats.retained_bytes > 0 && stats.retained_bytes <= stats.committed_bytes);
    char expected[32];
    snprintf(expected, sizeof expected, "%zu", stats.retained_bytes);
    assert_jq(report(MTPOOL_FORMAT_JSON), ".retained_bytes", expected);
    assert_contains(report(MTPOOL_FORMAT_PROMETHEUS), "mtpool_retained_bytes ");
    assert_contains(report(MTPOOL_FORMAT_TEXT), "retained");
}

TEST(reports, as_json_break_the_totals_down_by_bucket)
{
    do_some_work();
    const char *json = report(MTPOOL_FORMAT_JSON);
    assert_jq(json,
              ".buckets[] | select(.size == 48) | [.batch, .live_bytes, .cached_bytes, .refills]",
              "[30,4800,960,4]");
    assert_jq(json, "([.buckets[].live_bytes] | add) == .live_bytes - .first_level_bytes", "true");
    assert_jq(json, "([.buckets[].flushes] | add) == .flushes", "true");
}

TEST(reports, as_json_parse_before_the_first_allocation)
{
    assert_jq(report(MTPOOL_FORMAT_JSON), "[.live_bytes, (.buckets | type)]", "[0,\"array\"]");
}

TEST(reports, for_prometheus_parse_and_follow_its_naming)
{
    mtpool_stats stats = do_some_work();
    struct run samples = parse_prometheus(report(MTPOOL_FORMAT_PROMETHEUS));
    char live[64];
    snprintf(live, sizeof live, "gauge mtpool_live_bytes %zu\n", stats.live_bytes);
    assert_contains(samples.out, live);
    assert_contains(samples.out, "counter mtpool_failures_total 4\n");
    assert_contains(samples.out, "live_bytes size=48 4800\n");
    run_free(&samples);
}

TEST(reports, are_printed_at_exit_on_request)
{
    struct run run = RUN_SUBJECT("work/leak", "MTPOOL_STATS=json");
    assert_jq(run.err, ".live_bytes - .first_level_bytes", "200");
    run_free(&run);

    run = RUN_SUBJECT("work/leak", "MTPOOL_STATS=prometheus", "MTPOOL_MAX_BYTES=8k");
    struct run samples = parse_prometheus(run.err);
    assert_contains(samples.out, "live_bytes size=24 72\n");
    run_free(&samples);
    run_free(&run);

    run = RUN_SUBJECT("work/leak", "MTPOOL_STATS=text");
    assert_contains(run.err, "live");
    cr_assert_str_empty(run.out);
    run_free(&run);
}

TEST(tracing, is_off_by_default)
{
    struct run run = RUN_SUBJECT("work/every_event", nullptr);
    assert_exit(&run, 0);
    cr_assert_str_empty(run.err);
    run_free(&run);
}

TEST(tracing, prints_a_line_for_each_event)
{
    struct run run = RUN_SUBJECT("work/every_event", "MTPOOL_TRACE=1");
    assert_exit(&run, 0);
    char counts[64];
    snprintf(counts, sizeof counts, "refills=%zu flushes=%zu oom_calls=%zu\n",
             count_occurrences(run.err, "mtpool: refill "),
             count_occurrences(run.err, "mtpool: flush "),
             count_occurrences(run.err, "mtpool: handler "));
    cr_assert_str_eq(run.out, counts);
    assert_contains(run.err, "mtpool: chunk ");
    assert_contains(run.err, "mtpool: release ");
    assert_size(count_occurrences(run.err, "mtpool: "), count_occurrences(run.err, "\n"));
    run_free(&run);
}
