/* MTPOOL_REPORT_DIR and MTPOOL_REPORT_SECONDS. Each subject prints its process id. */
#include "unit.h"

#include "support/scratch.h"

#include <signal.h>
#include <stdio.h>

#define HERE "MTPOOL_REPORT_DIR=."
#define JSON "MTPOOL_STATS=json"

SCRATCH_SUITE(report_files);

/* The script has the subject's process id as $1. */
static void assert_shell(const struct run *subject, const char *script, const char *expected)
{
    char pid[32];
    snprintf(pid, sizeof pid, "%.*s", (int)strcspn(subject->out, "\n"), subject->out);
    struct run run = RUN(.argv = LIST("sh", "-ec", script, "sh", pid));
    assert_exit(&run, 0);
    cr_assert_str_eq(run.out, expected, "%s gave:\n%s", script, run.out);
    run_free(&run);
}

static void assert_leaves(struct run subject, const char *script, const char *expected)
{
    assert_exit(&subject, 0);
    cr_assert_str_empty(subject.err, "%s", subject.err);
    assert_shell(&subject, script, expected);
    run_free(&subject);
}

#define NAMES "ls -A | sed \"s/$1/PID/\"; "
#define POOLED_BYTES "jq '.live_bytes - .first_level_bytes' "

TEST(report_files, json_goes_to_the_folder_and_not_to_standard_error)
{
    assert_leaves(RUN_SUBJECT("report/leak", HERE, JSON), NAMES POOLED_BYTES "mtpool.$1.json",
                  "mtpool.PID.json\n200\n");
}

TEST(report_files, text_and_a_profile_lie_side_by_side)
{
    assert_leaves(RUN_SUBJECT("report/leak", HERE, "MTPOOL_STATS=text", "MTPOOL_PROFILE=on"),
                  NAMES "grep -q live *.txt; head -c 13 *.heap",
                  "mtpool.PID.heap\nmtpool.PID.txt\nheap profile:");
}

TEST(report_files, every_prometheus_sample_names_its_process)
{
    assert_leaves(RUN_SUBJECT("report/leak", HERE, "MTPOOL_STATS=prometheus"),
                  "samples=$(/usr/bin/python3 " TOP_SRCDIR "/tests/unit/read_prometheus.py"
                  " <mtpool.$1.prom); echo \"$samples\" | grep -c ' mtpool_live_bytes ';"
                  " echo \"$samples\" | sed \"/ pid=$1 /d\"",
                  "1\n");
}

TEST(report_files, a_child_writes_its_own)
{
    assert_leaves(RUN_SUBJECT("report/fork", HERE, JSON),
                  POOLED_BYTES "mtpool.$1.json; rm mtpool.$1.json; " POOLED_BYTES "*",
                  "200\n264\n");
}

TEST(report_files, a_relative_folder_is_fixed_at_start)
{
    assert_leaves(RUN_SUBJECT("report/daemon", HERE, JSON), "ls -A elsewhere; " NAMES,
                  "elsewhere\nmtpool.PID.json\n");
}

TEST(report_files, come_from_inside_a_chroot)
{
    assert_leaves(RUN_SUBJECT("report/jailed", HERE, JSON, "GCOV_ERROR_FILE=gcov",
                              "ASAN_OPTIONS=detect_leaks=0"),
                  POOLED_BYTES "mtpool.$1.json", "200\n");
}

TEST(report_files, do_not_follow_a_descriptor_that_the_program_has_reused)
{
    assert_leaves(RUN_SUBJECT("report/closing", HERE, JSON), "ls -A elsewhere; " NAMES,
                  "elsewhere\nmtpool.PID.json\n");
}

TEST(report_files, a_daemon_that_has_dropped_root_leaves_the_reason)
{
    assert_leaves(RUN_SUBJECT("report/without_rights", HERE, JSON, "MTPOOL_REPORT_SECONDS=1h",
                              "ASAN_OPTIONS=detect_leaks=0"),
                  "sed \"s/$1/PID/\" mtpool.errors",
                  "process PID, as user 65534, cannot write a report here: Permission denied\n");
}

TEST(report_files, a_prometheus_file_says_when_it_was_written)
{
    assert_leaves(
        RUN_SUBJECT("report/leak", HERE, "MTPOOL_STATS=prometheus"),
        "grep -Ec '^mtpool_report_timestamp_seconds\\{pid=\"[0-9]+\"\\} [0-9]{10}$' *.prom", "1\n");
}

TEST(report_files, follow_the_umask)
{
    assert_leaves(RUN_SUBJECT("report/daemon", HERE, JSON), "stat -c %a mtpool.$1.json", "640\n");
}

TEST(report_files, are_not_written_through_a_link)
{
    assert_leaves(RUN_SUBJECT("report/link", HERE, JSON),
                  "wc -c <other; test ! -L mtpool.$1.json; " POOLED_BYTES "mtpool.$1.json",
                  "0\n200\n");
}

TEST(report_files, are_renewed_and_whole_after_a_kill)
{
    struct run run =
        RUN_SUBJECT("report/killed", HERE, JSON, "MTPOOL_PROFILE=on", "MTPOOL_REPORT_SECONDS=1");
    cr_assert_eq(run.signal, SIGKILL, "%s%s", run.out, run.err);
    assert_shell(&run, POOLED_BYTES "mtpool.$1.json; grep -c MAPPED_LIBRARIES mtpool.$1.heap",
                 "200\n1\n");
    run_free(&run);
}

static void assert_one_line(struct run run)
{
    assert_exit(&run, 0);
    assert_size(count_occurrences(run.err, "mtpool: "), 1);
    /* In a build that measures coverage, gcov goes on to complain of its own files. */
    char *complaints = strstr(run.err, "profiling:");
    if (complaints)
        *complaints = '\0';
    assert_size(count_occurrences(run.err, "\n"), 1);
    assert_shell(&run, "ls -A", "");
    run_free(&run);
}

TEST(report_files, a_missing_or_unusable_folder_gets_one_line)
{
    for (const char *const *folder =
             LIST("MTPOOL_REPORT_DIR=missing", "MTPOOL_REPORT_DIR=/dev/null");
         *folder; folder++)
        assert_one_line(RUN_SUBJECT("report/leak", *folder, JSON, "MTPOOL_PROFILE=on"));
}

TEST(report_files, a_full_folder_gets_one_line_and_no_part_of_a_file)
{
    /* A build that measures coverage must not cut its own files short. */
    assert_one_line(
        RUN_SUBJECT("report/full", HERE, JSON, "MTPOOL_PROFILE=on", "GCOV_PREFIX=/dev/null"));
}

/* sort closes its standard error before it exits. */
TEST(report_files, come_from_an_unmodified_program)
{
    needs_a_plain(DROP_IN);
    assert_leaves(RUN(.argv = LIST("sort"), .env = LIST(PRELOAD, HERE, JSON)),
                  "jq '.peak_committed_bytes > 0' mtpool.*.json", "true\n");
}
