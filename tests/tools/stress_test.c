/* mtpool-stress, as its users run it. */
#include "support/run.h"

#include <stdio.h>

#define BRIEFLY "--duration", "50ms", "--threads", "4", "--live", "200"
#define STRESS(...) LIST(BUILT("mtpool-stress"), BRIEFLY, __VA_ARGS__)
#define FAULTY(...) LIST(BUILT("tests/tools/faulty-stress"), BRIEFLY, __VA_ARGS__)
#define REAL_POOL "MTPOOL_FORCE_MALLOC=0"

static void assert_json(struct run run, int status, const char *condition)
{
    assert_exit(&run, status);
    struct run jq = RUN(.argv = LIST("jq", "--exit-status", condition), .input = run.out);
    cr_assert(jq.status == 0 && strcmp(jq.out, "true\n") == 0, "%s\n%sis not true of\n%s",
              condition, jq.err, run.out);
    run_free(&jq);
    run_free(&run);
}

#define ASSERT_RESULT(condition, ...)                                                              \
    assert_json(RUN(.argv = STRESS("--json", __VA_ARGS__), .env = LIST(REAL_POOL)), 0,             \
                ".verdict == \"pass\" and (.results[0] | " condition ")")

/* The rarest quantile is shown only after enough calls, which a busy machine takes longer over. */
static struct run run_both_for_long_enough()
{
    for (unsigned milliseconds = 100;; milliseconds *= 4) {
        char duration[16];
        snprintf(duration, sizeof duration, "%ums", milliseconds);
        struct run run =
            RUN(.argv = STRESS("--allocator", "both", "--seed", "7", "--duration", duration));
        if (run.status != 0 || strstr(run.out, "p99.99") || milliseconds > 5000)
            return run;
        run_free(&run);
    }
}

Test(stress, shows_both_allocators_side_by_side)
{
    struct run run = run_both_for_long_enough();
    assert_exit(&run, 0);
    assert_contains(run.out, "mtpool      malloc\n");
    assert_contains(run.out, "p99.99");
    assert_contains(run.out, "resident MiB in each tenth");
    assert_contains(run.out, "PASS: every block kept its contents (4 threads, seed 7)");
    assert_contains(run.err, "[malloc] ");
    run_free(&run);
}

Test(stress, reports_json)
{
    assert_json(RUN(.argv = STRESS("--allocator=BOTH", "--rounds", "3", "--json", "--seed", "7")),
                0,
                ".seed == 7 and [.results[].allocator] == [\"mtpool\", \"malloc\"]"
                " and .results[1].refills == null and all(.results[]; .operations > 0"
                " and .slowest - 1 <= .operations_per_second"
                " and .operations_per_second <= .fastest + 1"
                " and (.resident_bytes | length) == 10)");
}

Test(stress, passes_with_everything_on)
{
    ASSERT_RESULT(".forks > 0 and .evictions > 0 and .cross_percent > 0", "--sizes", "1-128:9,1k",
                  "--cross", "50%", "--turnover", "1k", "--forks", "50", "--limit", "100KiB",
                  "--unsized");
}

Test(stress, replaces_threads)
{
    ASSERT_RESULT(".threads_started * 50 == .operations", "--turnover", "50", "--burst", "50");
}

Test(stress, keeps_blocks_on_their_threads_when_asked)
{
    ASSERT_RESULT(".cross_percent == 0 and .threads_started == 4", "--cross", "0");
}

Test(stress, counts_refusals_under_a_limit_that_nothing_fits)
{
    ASSERT_RESULT(".refusals >= .operations", "--sizes", "2k", "--limit", "1k");
}

Test(stress, sees_the_resident_memory_of_the_live_set)
{
    ASSERT_RESULT(".peak_resident_bytes > 4 * 200 * 32768", "--sizes", "32k");
}

Test(stress, runs_a_thousand_threads)
{
    ASSERT_RESULT(".threads_started == 1000", "--threads", "1000", "--live", "10");
}

Test(stress, sweeps_the_batch_sizes_and_the_present_one)
{
    assert_json(RUN(.argv = STRESS("--sweep", "--rounds", "3", "--duration", "5ms", "--json"),
                    .env = LIST(REAL_POOL, "MTPOOL_BATCH=2")),
                0,
                "([.results[].batch] | join(\" \")) == \"auto 1 2 4 16 64 256 1024 4096\""
                " and ([.best_batch] - [.results[].batch]) == []"
                " and (.results | map(.refills / .operations) | .[1] > 4 * .[5])");
}

Test(stress, a_sweep_ends_in_advice)
{
    struct run run = RUN(.argv = STRESS("--sweep", "--rounds", "3", "--duration", "1ms", "--quiet"),
                         .env = LIST(REAL_POOL));
    assert_exit(&run, 0);
    assert_contains(run.out, "lock waits   cached KiB\n");
    cr_assert(strstr(run.out, "within noise") || strstr(run.out, "Set: MTPOOL_BATCH="));
    cr_assert_str_empty(run.err);
    run_free(&run);
}

Test(stress, notices_each_fault_of_an_allocator)
{
    static const struct {
        const char *fault, *option, *message;
    } cases[] = {
        {"FAULT=twice", "--sizes=64", "corrupted contents: byte "},
        {"FAULT=scribble", "--sizes=77", "corrupted contents: byte 76 of the 77-byte block 0x"},
        {"FAULT=scribble", "--sizes=3", "byte 2 of the 3-byte block"},
        {"FAULT=scribble", "--sizes=5000", "byte 4999 of the 5000-byte block"},
        {"FAULT=misalign", "--sizes=32", "misaligned block"},
        {"FAULT=refuse", "--sizes=32", "out of memory: a request for 32 bytes"},
        {"FAULT=leak", "--sizes=32", "wrong accounts: live_bytes is 25728, but 25600 are held"},
        {"FAULT=crash", "--sizes=32", "killed by signal 9"},
        {"FAULT=crash after fork", "--forks=1", "a forked child was killed by signal 9"},
        {"FAULT=hang", "--stall=0.2", "stalled: no progress for 0.2 s"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct run run =
            RUN(.argv = FAULTY(cases[i].option), .env = LIST(REAL_POOL, cases[i].fault));
        assert_exit(&run, 1);
        assert_contains(run.out, "FAIL on mtpool: ");
        assert_contains(run.out, cases[i].message);
        run_free(&run);
    }
}

Test(stress, a_failure_prints_the_command_that_repeats_it)
{
    struct run first = RUN(.argv = FAULTY("--sizes", "24:3, 100-1k", "--threads", "1"),
                           .env = LIST("FAULT=scribble", "MTPOOL_BATCH='7'"));
    assert_exit(&first, 1);
    assert_contains(first.out, "To repeat it:\n  MTPOOL_BATCH=");
    const char *command = strstr(first.out, "MTPOOL_BATCH=");

    struct run again = RUN(.argv = LIST("sh", "-c", command), .env = LIST("FAULT=scribble"));
    assert_exit(&again, 1);
    assert_contains(again.out, command);
    size_t before_address = (size_t)(strstr(first.out, "0x") - first.out);
    cr_assert_eq(strncmp(first.out, again.out, before_address), 0, "%s%s", first.out, again.out);
    run_free(&first);
    run_free(&again);
}

Test(stress, a_failure_is_json_too)
{
    assert_json(RUN(.argv = FAULTY("--json"), .env = LIST("FAULT=crash", "MTPOOL_BATCH=\"7\"\r")),
                1,
                ".verdict == \"fail\" and (.failure | test(\"signal 9\"))"
                " and (.repeat | test(\"\\\"7\\\"\\r.* --seed [0-9]+\"))");
}

Test(stress, a_bad_option_is_named)
{
    static const char *const cases[][3] = {
        {"--thraeds", "4", "--thraeds"},
        {"--json", "--seed", "--seed"},
        {"--json", "extra", "'extra'"},
        {"--threads", "0", "--threads takes a whole number from 1 to 10000, not '0'"},
        {"--threads", "10001", "--threads"},
        {"--live", "-1", "--live"},
        {"--live", "", "--live"},
        {"--duration", "soon", "--duration"},
        {"--duration", "nan", "--duration"},
        {"--duration", "0", "--duration"},
        {"--cross", "101", "--cross"},
        {"--cross", "0.5", "--cross"},
        {"--limit", "12X", "--limit"},
        {"--sizes", "0-8", "--sizes"},
        {"--sizes", "128-8", "--sizes"},
        {"--sizes", "8,,16", "--sizes"},
        {"--sizes", "1G", "--sizes"},
        {"--sizes", "8:1,16:100000", "--sizes"},
        {"--allocator", "jemalloc", "--allocator"},
        {"--allocator=malloc", "--limit=1M", "--limit needs --allocator mtpool"},
        {"--allocator=both", "--sweep", "--sweep needs --allocator mtpool"},
        {"--rounds=1", "--sweep", "--sweep needs --rounds 3"},
        {"--live=900M", "--sizes=1M", "this machine has"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct run run = RUN(.argv = STRESS(cases[i][0], cases[i][1]), .env = LIST(REAL_POOL));
        assert_exit(&run, 2);
        assert_contains(run.err, cases[i][2]);
        cr_assert_str_empty(run.out);
        run_free(&run);
    }
}

Test(stress, the_manual_has_every_option_of_the_help)
{
    struct run help = RUN(.argv = STRESS("--help"));
    struct run manual = RUN(.argv = LIST("cat", SOURCE("docs/stress.md")));
    assert_exit(&help, 0);
    assert_contains(help.out, "\n  --threads N ");
    for (const char *line = help.out; (line = strstr(line, "\n  --")); line++) {
        char entry[40];
        line += strlen("\n  --");
        snprintf(entry, sizeof entry, "`--%.*s", (int)strcspn(line, " ,"), line);
        assert_contains(manual.out, entry);
    }
    run_free(&help);
    run_free(&manual);
}
