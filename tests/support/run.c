#include "run.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { DEFAULT_TIMEOUT = 60 };

/* Files, not pipes: the program never waits for a reader, however much it prints. */
static int file_holding(const char *text)
{
    int file = memfd_create("run", MFD_CLOEXEC);
    cr_assert_geq(file, 0);
    cr_assert_eq(pwrite(file, text, strlen(text), 0), (ssize_t)strlen(text));
    return file;
}

static char *read_and_close(int file)
{
    off_t size = lseek(file, 0, SEEK_END);
    char *text = calloc((size_t)size + 1, 1);
    cr_assert_eq(pread(file, text, (size_t)size, 0), size);
    close(file);
    return text;
}

static size_t length(const char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

static bool is_named_in(const char *const *list, const char *variable)
{
    for (size_t i = 0; i < length(list); i++)
        if (strncmp(list[i], variable, strcspn(variable, "=") + 1) == 0)
            return true;
    return false;
}

static const char **environment_with(const char *const *added)
{
    const char *const *ours = (const char *const *)environ;
    const char **all = (const char **)calloc(length(ours) + length(added) + 1, sizeof *all);
    size_t count = 0;
    for (; *ours; ours++)
        if (strncmp(*ours, "MTPOOL_", strlen("MTPOOL_")) != 0 && !is_named_in(added, *ours))
            all[count++] = *ours;
    for (; added && *added; added++)
        all[count++] = *added;
    return all;
}

static pid_t start(struct command command, const int files[3])
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++)
        posix_spawn_file_actions_adddup2(&actions, files[i], i);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

    pid_t pid;
    const char **env = environment_with(command.env);
    int error = posix_spawnp(&pid, command.argv[0], &actions, &attributes,
                             (char *const *)command.argv, (char *const *)env);
    free((void *)env);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    cr_assert_eq(error, 0, "cannot run %s: %s", command.argv[0], strerror(error));
    return pid;
}

static bool ends_within(pid_t pid, unsigned seconds, int *status)
{
    for (time_t deadline = time(nullptr) + seconds; time(nullptr) <= deadline; usleep(1000))
        if (waitpid(pid, status, WNOHANG) == pid)
            return true;
    kill(-pid, SIGKILL);
    waitpid(pid, status, 0);
    return false;
}

struct run run_command(struct command command)
{
    int files[] = {file_holding(command.input ? command.input : ""), file_holding(""),
                   file_holding("")};
    unsigned timeout = command.timeout ? command.timeout : DEFAULT_TIMEOUT;
    int status = 0;
    bool ended = ends_within(start(command, files), timeout, &status);

    close(files[0]);
    struct run run = {.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                      .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                      .out = read_and_close(files[1]),
                      .err = read_and_close(files[2])};
    cr_assert(ended, "%s still ran after %u s\n%s%s", command.argv[0], timeout, run.out, run.err);
    return run;
}

void run_free(struct run *run)
{
    free(run->out);
    free(run->err);
}

void assert_exit(const struct run *run, int status)
{
    if (run->status == RUN_SKIPPED)
        cr_skip_test("%s", run->err);
    cr_assert_eq(run->status, status, "status %d, signal %d, expected status %d\n%s%s", run->status,
                 run->signal, status, run->out, run->err);
}

size_t count_occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text += strlen(part))
        count++;
    return count;
}
