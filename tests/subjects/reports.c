/* Programs whose report files unit/report_files.c reads. They run in the report's folder. */
#include "../process/work.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void announce_and_leak()
{
    printf("%d\n", (int)getpid());
    fflush(stdout);
    CHECK(chain_new(3 * 24, 24) && chain_new(2 * 64, 64));
}

static const char *report_name(const char *ending)
{
    static char name[64];
    snprintf(name, sizeof name, "mtpool.%d.%s", (int)getpid(), ending);
    return name;
}

CASE(report, leak)
{
    announce_and_leak();
}

CASE(report, fork)
{
    announce_and_leak();
    if (fork() == 0)
        CHECK(chain_new(64, 64));
    else
        CHECK(wait(nullptr) > 0);
}

CASE(report, daemon)
{
    announce_and_leak();
    CHECK(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    umask(027);
    for (int file = 0; file < 64; file++)
        close(file);
}

CASE(report, link)
{
    announce_and_leak();
    CHECK(close(creat("other", 0600)) == 0 && symlink("other", report_name("json")) == 0);
}

/* Room for a line on standard error, which is a file too, but not for a report. */
CASE(report, full)
{
    announce_and_leak();
    signal(SIGXFSZ, SIG_IGN);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){200, 200}) == 0);
}

static void wait_for(const char *ending)
{
    while (access(report_name(ending), F_OK) != 0)
        let_others_run();
}

CASE(report, killed)
{
    end_if_stuck();
    announce_and_leak();
    wait_for("json");
    CHECK(unlink(report_name("json")) == 0);
    wait_for("json");
    wait_for("heap");
    raise(SIGKILL);
}

CASE(report, jailed)
{
    announce_and_leak();
    CHECK(mkdir("jail", 0700) == 0);
    skip_if(chroot("jail") != 0, "only root can change its root");
    CHECK(chdir("/") == 0);
}

/* Another directory takes every number that the library may have held. */
CASE(report, closing)
{
    announce_and_leak();
    CHECK(mkdir("elsewhere", 0700) == 0);
    int other = open("elsewhere", O_RDONLY);
    for (int file = other + 1; file < 300; file++)
        CHECK(dup2(other, file) == file);
}

CASE(report, without_rights)
{
    announce_and_leak();
    CHECK(chmod(".", 0755) == 0 && close(STDERR_FILENO) == 0);
    skip_if(setuid(65534) != 0, "only root can become another user");
}
