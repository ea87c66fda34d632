/* Each test starts a program with some variables, and reads what settings it ended up with. */
#include "unit.h"

#include <stdio.h>

struct spelling {
    const char *variable, *setting;
};

static void assert_taken(const struct spelling *spellings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct run run = RUN_SUBJECT("settings/print", spellings[i].variable);
        assert_exit(&run, 0);
        char line[64];
        snprintf(line, sizeof line, " %s ", spellings[i].setting);
        cr_assert(strstr(run.out, line), "%s gave%s", spellings[i].variable, run.out);
        assert_lacks(run.err, "expected");
        run_free(&run);
    }
}

#define ASSERT_TAKEN(...)                                                                          \
    assert_taken((const struct spelling[]){__VA_ARGS__},                                           \
                 COUNT(((const struct spelling[]){__VA_ARGS__})))

/* The settings stay as they were, and one line has the name and each of `words`. */
static void assert_reported(const char *variable, const char *const *words)
{
    struct run plain = RUN_SUBJECT("settings/print", nullptr);
    struct run run = RUN_SUBJECT("settings/print", variable);
    assert_exit(&run, 0);
    cr_assert_str_eq(run.out, plain.out, "%s gave%s", variable, run.out);

    char start[64];
    snprintf(start, sizeof start, "mtpool: %.*s", (int)strcspn(variable, "="), variable);
    cr_assert(strncmp(run.err, start, strlen(start)) == 0, "%s gave: %s", variable, run.err);
    assert_size(count_occurrences(run.err, "\n"), 1);
    for (; *words; words++)
        assert_contains(run.err, *words);
    run_free(&run);
    run_free(&plain);
}

TEST(environment, sets_every_option)
{
    ASSERT_TAKEN({"MTPOOL_BATCH=200", "batch=200"}, {"MTPOOL_BATCH=auto", "batch=0"},
                 {"MTPOOL_CACHE_BYTES=4096", "cache_bytes=4096"},
                 {"MTPOOL_LIMIT=9999", "limit=9999"}, {"MTPOOL_LIMIT=none", "limit=0"},
                 {"MTPOOL_MAX_BYTES=1k", "max_bytes=1024"}, {"MTPOOL_SHARDS=7", "shards=7"},
                 {"MTPOOL_HUGEPAGES=off", "hugepages=0"},
                 {"MTPOOL_FORCE_MALLOC=1", "force_malloc=1"}, {"MTPOOL_DEBUG=1", "debug=1"},
                 {"MTPOOL_TRACE=1", "trace=1"}, {"MTPOOL_STATS=text", "stats=1"},
                 {"MTPOOL_STATS=json", "stats=2"}, {"MTPOOL_STATS=prometheus", "stats=3"},
                 {"MTPOOL_STATS=off", "stats=0"});
}

TEST(environment, sets_what_is_served_kept_and_observed)
{
    ASSERT_TAKEN({"MTPOOL_MAX_BYTES=all", "max_bytes=SIZE_MAX"},
                 {"MTPOOL_MAX_BYTES=1M", "max_bytes=1048576"},
                 {"MTPOOL_RETAIN=auto", "retain=SIZE_MAX"}, {"MTPOOL_RETAIN=0", "retain=0"},
                 {"MTPOOL_RETAIN=4M", "retain=4194304"}, {"MTPOOL_BACKGROUND=on", "background=1"},
                 {"MTPOOL_SYSCALLS=basic", "syscalls=1"}, {"MTPOOL_SYSCALLS=all", "syscalls=0"},
                 {"MTPOOL_PROFILE=on", "profile=524288"}, {"MTPOOL_PROFILE=64k", "profile=65536"},
                 {"MTPOOL_PROFILE=off", "profile=0"},
                 {"MTPOOL_REPORT_SECONDS=60", "report_seconds=60"});
}

TEST(environment, takes_sizes_as_people_type_them)
{
    ASSERT_TAKEN({"MTPOOL_LIMIT=64k", "limit=65536"}, {"MTPOOL_LIMIT=64KB", "limit=65536"},
                 {"MTPOOL_LIMIT=64KiB", "limit=65536"}, {"MTPOOL_LIMIT=64 kib", "limit=65536"},
                 {"MTPOOL_LIMIT=512Mi", "limit=536870912"},
                 {"MTPOOL_LIMIT=1.5G", "limit=1610612736"}, {"MTPOOL_LIMIT=010k", "limit=10240"});
}

TEST(environment, takes_switches_as_people_type_them)
{
    ASSERT_TAKEN({"MTPOOL_DEBUG=on", "debug=1"}, {"MTPOOL_DEBUG=True", "debug=1"},
                 {"MTPOOL_DEBUG=YES", "debug=1"}, {"MTPOOL_HUGEPAGES=0", "hugepages=0"},
                 {"MTPOOL_HUGEPAGES=false", "hugepages=0"}, {"MTPOOL_HUGEPAGES=No", "hugepages=0"});
}

TEST(environment, ignores_case_blanks_quotes_and_a_carriage_return)
{
    ASSERT_TAKEN({"MTPOOL_BATCH= \t50 ", "batch=50"}, {"MTPOOL_BATCH=\"50\"", "batch=50"},
                 {"MTPOOL_BATCH='50'\r", "batch=50"}, {"MTPOOL_BATCH= AUTO\r", "batch=0"},
                 {"MTPOOL_STATS=\"JSON\"", "stats=2"}, {"mtpool_batch=50", "batch=50"});
}

TEST(environment, empty_is_unset)
{
    ASSERT_TAKEN({"MTPOOL_HUGEPAGES=", "hugepages=1"}, {"MTPOOL_MAX_BYTES= ", "max_bytes=128"},
                 {"MTPOOL_HUGEPAGES=\"\"", "hugepages=1"}, {"MTPOOL_BATCH_64=", "refill_64=20"});
}

TEST(environment, sets_the_batch_of_one_bucket_whatever_the_order)
{
    struct run run = RUN_SUBJECT("settings/print", "MTPOOL_BATCH_64=200", "MTPOOL_BATCH=5",
                                 "MTPOOL_BATCH_256=9", "MTPOOL_MAX_BYTES=256");
    assert_contains(run.out, " refill_32=5 refill_64=200 refill_256=9 ");
    cr_assert_str_empty(run.err);
    run_free(&run);
}

TEST(environment, a_bad_value_gets_a_line_with_what_is_accepted_and_what_is_used)
{
    assert_reported("MTPOOL_BATCH=0", LIST("1 to 4096", "using auto"));
    assert_reported("MTPOOL_BATCH=4097", LIST("1 to 4096", "using auto"));
    assert_reported("MTPOOL_BATCH=-1", LIST("1 to 4096", "using auto"));
    assert_reported("MTPOOL_BATCH_64=lots", LIST("1 to 4096", "using auto"));
    assert_reported("MTPOOL_CACHE_BYTES=12 parsecs", LIST("a size", "using 16"));
    assert_reported("MTPOOL_LIMIT=99999999999999999999", LIST("a size", "using none"));
    assert_reported("MTPOOL_LIMIT=1,5G", LIST("a size", "using none"));
    assert_reported("MTPOOL_LIMIT=on", LIST("a size", "using none"));
    assert_reported("MTPOOL_MAX_BYTES=64", LIST("all", "using 128"));
    assert_reported("MTPOOL_RETAIN=lots", LIST("a size", "using auto"));
    assert_reported("MTPOOL_BACKGROUND=maybe", LIST("auto, on or off", "using auto"));
    assert_reported("MTPOOL_SYSCALLS=few", LIST("basic", "using all"));
    assert_reported("MTPOOL_PROFILE=often", LIST("using off"));
    assert_reported("MTPOOL_REPORT_SECONDS=-1", LIST("using "));
    assert_reported("MTPOOL_SHARDS=0", LIST("1 to 256", "using "));
    assert_reported("MTPOOL_HUGEPAGES=maybe", LIST("on or off", "using on"));
    assert_reported("MTPOOL_STATS=xml", LIST("json", "using off"));
}

TEST(environment, a_long_or_many_lined_value_still_gets_one_line)
{
    static char variable[100000] = "MTPOOL_LIMIT=a\nb\n";
    assert_reported(variable, LIST("using none"));
    memset(strchr(variable, 0), '9', sizeof variable - 100);
    assert_reported(variable, LIST("using none"));
}

TEST(environment, a_typo_in_a_name_gets_a_line_with_the_right_names)
{
    assert_reported("MTPOOL_BACTH=50", LIST("unknown", "BATCH"));
    assert_reported("MTPOOL_LIMITS=1G", LIST("unknown", "LIMIT"));
    assert_reported("MTPOOL_=1", LIST("unknown", "STATS"));
    assert_reported("MTPOOL_BATCH_=50", LIST("BATCH_<size>"));
    assert_reported("MTPOOL_BATCH_x=50", LIST("BATCH_<size>"));
    assert_reported("MTPOOL_BATCH_256=50", LIST("up to 128", "MTPOOL_MAX_BYTES"));
}

TEST(environment, a_bad_variable_does_not_spoil_a_good_one)
{
    struct run run =
        RUN_SUBJECT("settings/print", "MTPOOL_X=1", "MTPOOL_BATCH=7", "MTPOOL_LIMIT=?");
    assert_contains(run.out, " batch=7 ");
    assert_size(count_occurrences(run.err, "mtpool: "), 2);
    run_free(&run);
}

TEST(environment, a_call_overrides_the_variable)
{
    struct run run =
        RUN_SUBJECT("settings/override", "MTPOOL_SHARDS=9", "MTPOOL_BATCH_64=9", "MTPOOL_BATCH=9");
    assert_contains(run.out, " shards=3 ");
    assert_contains(run.out, " refill_32=9 refill_64=3 ");
    run_free(&run);
}

TEST(environment, is_read_once)
{
    struct run run = RUN_SUBJECT("settings/change_environment", "MTPOOL_BATCH=9");
    assert_contains(run.out, " batch=9 ");
    assert_contains(run.out, " limit=0 ");
    run_free(&run);
}

TEST(environment, is_ignored_by_a_set_id_program)
{
    struct run run = RUN_SUBJECT("settings/as_set_id", "MTPOOL_BATCH=9");
    assert_exit(&run, 0);
    assert_contains(run.out, " batch=0 ");
    run_free(&run);
}
