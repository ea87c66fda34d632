/* Correct programs, whose output a suite reads. */
#include "../process/work.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static size_t first_refill(size_t size)
{
    size_t before = stats_now().cached_bytes;
    void *block = mtpool_alloc(size);
    size_t blocks = (stats_now().cached_bytes - before) / size + 1;
    mtpool_free(block);
    return blocks;
}

static void print_settings()
{
    const char *const names[] = {"batch",    "cache_bytes", "limit",         "max_bytes",
                                 "shards",   "hugepages",   "force_malloc",  "debug",
                                 "trace",    "stats",       "retain",        "background",
                                 "syscalls", "profile",     "report_seconds"};
    for (size_t option = 0; option < COUNT(names); option++) {
        size_t value = mtpool_get_option((mtpool_option)option);
        if (value == SIZE_MAX)
            printf(" %s=SIZE_MAX", names[option]);
        else
            printf(" %s=%zu", names[option], value);
    }
    const size_t sizes[] = {32, 64, 256};
    for (size_t i = 0; i < COUNT(sizes); i++)
        printf(" refill_%zu=%zu", sizes[i], first_refill(sizes[i]));
    puts(" ");
}

CASE(settings, print)
{
    print_settings();
}

CASE(settings, override)
{
    set_option(MTPOOL_OPT_SHARDS, 3);
    CHECK(mtpool_set_batch(64, 3) == 0);
    print_settings();
}

CASE(settings, change_environment)
{
    churn();
    clearenv();
    setenv("MTPOOL_LIMIT", "1", 1);
    print_settings();
}

/* The kernel treats a program that starts with unequal real and effective ids as set-id. */
CASE(settings, as_set_id)
{
    skip_if(SANITIZED, "LeakSanitizer cannot inspect a set-id program");
    skip_if(setresgid(getegid() + 1, (gid_t)-1, (gid_t)-1) != 0, "may not change the group id");
    CHECK(execl("/proc/self/exe", "subjects", "settings/print", nullptr) == 0);
}

CASE(work, leak)
{
    churn();
    CHECK(chain_new(3 * 24, 24) && chain_new(2 * 64, 64));
}

static bool give_up(size_t size)
{
    return size == 0;
}

CASE(work, every_event)
{
    size_t bytes;
    mtpool_set_oom_handler(give_up);
    set_option(MTPOOL_OPT_LIMIT, MIB);
    chain_free(chain_until_refused(64, &bytes));
    mtpool_trim();
    mtpool_stats stats = stats_now();
    CHECK(stats.refills && stats.flushes && stats.oom_calls);
    printf("refills=%zu flushes=%zu oom_calls=%zu\n", stats.refills, stats.flushes,
           stats.oom_calls);
}
