/* MTPOOL_BACKGROUND=on, under a clock that the case moves. */
#include "stand_in.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static size_t background_threads()
{
    return find_background_threads()->count;
}

static void leave_free_pages()
{
    chain_free(chain_new(8 * MIB, 128));
}

static void start()
{
    end_if_stuck();
    stand_in.seconds = 1000;
    set_option(MTPOOL_OPT_RETAIN, 64 * MIB);
    set_option(MTPOOL_OPT_BACKGROUND, 1);
    leave_free_pages();
    while (background_threads() == 0)
        let_others_run();
}

static void let_time_pass_until_all_is_back()
{
    while (stats_now().committed_bytes > 0) {
        stand_in.seconds++;
        let_others_run();
    }
}

CASE(background, is_one_thread_with_its_name_and_every_signal_blocked)
{
    skip_if(SANITIZED || is_emulated(), "a tool keeps some signals for itself");
    start();
    set_option(MTPOOL_OPT_BACKGROUND, 1);
    leave_free_pages();
    CHECK_EQ(background_threads(), 1);

    const char *line = strstr(find_background_threads()->status, "SigBlk:");
    CHECK(line);
    unsigned long long blocked = strtoull(line + strlen("SigBlk:"), nullptr, 16);
    for (int number = 1; number <= 64; number++)
        if (number != SIGKILL && number != SIGSTOP && (number < 32 || number >= SIGRTMIN))
            CHECK(blocked >> (number - 1) & 1);

    sigset_t mine;
    CHECK(pthread_sigmask(SIG_BLOCK, nullptr, &mine) == 0 && !sigismember(&mine, SIGTERM));
}

CASE(background, keeps_pages_that_were_freed_just_now)
{
    start();
    leave_free_pages();
    for (int i = 0; i < 20; i++)
        let_others_run();
    CHECK_LE(4 * MIB, stats_now().retained_bytes);
}

CASE(background, takes_back_idle_caches_and_releases_old_pages)
{
    start();
    struct crowd idle = crowd_park(4, warm_every_bucket, warm_every_bucket);
    let_time_pass_until_all_is_back();
    crowd_wake_and_join(idle);
    check_nothing_live();
}

static void churn_as_time_passes(size_t number)
{
    for (size_t i = 0; i < scaled(200); i++) {
        churn();
        stand_in.seconds += number == 0;
        let_others_run();
    }
}

CASE(background, takes_nothing_that_is_in_use)
{
    start();
    on_threads(3, churn_as_time_passes);
    let_time_pass_until_all_is_back();
}

static void get_a_thread_when_needed()
{
    CHECK_EQ(background_threads(), 0);
    leave_free_pages();
    let_time_pass_until_all_is_back();
    CHECK_EQ(background_threads(), 1);
}

CASE(background, a_forked_child_has_none_until_it_needs_one)
{
    skip_if(SANITIZED || is_emulated(), "this tool lets no such child start a thread");
    start();
    for (int i = 0; i < 5; i++) {
        leave_free_pages();
        stand_in.seconds += 10;
        in_child(get_a_thread_when_needed);
    }
    let_time_pass_until_all_is_back();
}

static mtpool_objpool *inherited;

static void get_a_thread_for_objects_alone()
{
    refuse_nothing();
    for (int i = 0; i < 10000; i++)
        CHECK(mtpool_objpool_alloc(inherited));
    CHECK_EQ(calls_made(THREAD), 1);
    while (background_threads() == 0)
        let_others_run();
}

CASE(background, a_forked_child_gets_one_by_using_an_object_pool)
{
    skip_if(SANITIZED || is_emulated(), "this tool lets no such child start a thread");
    start();
    for (size_t max = 0; max <= 20000; max += 20000) {
        inherited = mtpool_objpool_create(&(mtpool_objpool_config){.size = 64, .max = max});
        CHECK(inherited && mtpool_objpool_alloc(inherited));
        in_child(get_a_thread_for_objects_alone);
        mtpool_objpool_destroy(inherited);
    }
}

CASE(background, does_not_hold_up_exit)
{
    start();
    stand_in.seconds += 10;
}

CASE(background, that_cannot_start_costs_one_line)
{
    FILE *log = tmpfile();
    int saved = dup(STDERR_FILENO);
    CHECK(log && dup2(fileno(log), STDERR_FILENO) >= 0);
    refuse_always(THREAD);
    (void)mtpool_set_option(MTPOOL_OPT_BACKGROUND, 1);
    for (int i = 0; i < 3; i++)
        leave_free_pages();
    check_nothing_stranded();
    dup2(saved, STDERR_FILENO);

    char line[512];
    rewind(log);
    CHECK(fgets(line, sizeof line, log) && strstr(line, "mtpool: ") == line);
    CHECK(!fgets(line, sizeof line, log));
    fclose(log);
}
