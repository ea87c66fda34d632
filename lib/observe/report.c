#include "report.h"

#include "profile.h"
#include "report_dir.h"
#include "stats.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* One more kind of report, beside the formats of the statistics. */
constexpr size_t HEAP_PROFILE = 0;

static const char *const extensions[] = {
    [HEAP_PROFILE] = "heap",
    [MTPOOL_FORMAT_TEXT] = "txt",
    [MTPOOL_FORMAT_JSON] = "json",
    [MTPOOL_FORMAT_PROMETHEUS] = "prom",
};

static int write_report(int fd, size_t kind, long pid)
{
    char buffer[2 * KIB]; /* the thread that calls exit may have a small stack */
    struct output out = OUTPUT_TO_FILE(buffer, fd);
    if (kind == HEAP_PROFILE)
        mtp_profile_put(&out);
    else
        mtp_stats_put(&out, (mtpool_format)kind, pid);
    return mtp_output_flush(&out);
}

/* It must be new, so that a link that someone has planted is never followed. */
static int create_draft(int directory, const char *name)
{
    unlinkat(directory, name, 0);
    int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    /* Whatever the umask, its owner must be able to read it. */
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && !(status.st_mode & S_IRUSR))
        fchmod(fd, status.st_mode | S_IRUSR);
    return fd;
}

/* Returns 0 or an errno value. */
static int replace_file(int directory, size_t kind)
{
    char name[48], draft[64];
    long pid = getpid();
    (void)snprintf(name, sizeof name, "mtpool.%ld.%s", pid, extensions[kind]);
    (void)snprintf(draft, sizeof draft, ".%s.part", name);
    int fd = create_draft(directory, draft);
    if (fd < 0)
        return errno;
    int error = write_report(fd, kind, pid);
    if (close(fd) != 0 && error == 0)
        error = errno;
    if (error == 0 && renameat(directory, draft, directory, name) != 0)
        error = errno;
    if (error != 0)
        unlinkat(directory, draft, 0);
    return error;
}

static int write_file(size_t kind)
{
    int directory = mtp_report_dir_open();
    int error = directory < 0 ? errno : replace_file(directory, kind);
    if (directory >= 0)
        close(directory);
    if (error != 0)
        mtp_report_dir_complain(error);
    return error;
}

int mtp_report_profile(int fd)
{
    int saved_errno = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    int error = write_report(fd, HEAP_PROFILE, 0);
    pthread_setcancelstate(cancellation, nullptr);
    errno = saved_errno;
    return error;
}

int mtp_report_all()
{
    const char *path = mtp_settings_report_dir();
    size_t format = setting(MTPOOL_OPT_STATS);
    /* Whoever names a directory or a period wants some report. */
    if (format == 0 && (path ? !is_profiling() : setting(MTPOOL_OPT_REPORT_SECONDS) > 0))
        format = MTPOOL_FORMAT_TEXT;

    int saved_errno = errno, error = 0;
    if (path && is_profiling())
        error = write_file(HEAP_PROFILE);
    if (path && format != 0)
        error = write_file(format);
    else if (format != 0)
        write_report(STDERR_FILENO, format, 0);
    errno = saved_errno;
    return error;
}
