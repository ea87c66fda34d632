#include "report_dir.h"

#include "../base/os.h"
#include "../base/settings.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Above those that programs and shells choose by number. */
constexpr int LOWEST_DESCRIPTOR = 200;

/* Steady after load. The program may close it, and get its number for something else. */
static struct held_file {
    int fd; /* 0 for none */
    dev_t device;
    ino_t inode;
} held_directory, held_log;

static struct held_file hold_file(int fd)
{
    struct stat status;
    struct held_file held = {};
    if (fd < 0)
        return held;
    /* A log that has another name may be a link that someone has planted. */
    if (fstat(fd, &status) == 0 && (S_ISDIR(status.st_mode) || status.st_nlink == 1))
        held = (struct held_file){fcntl(fd, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR), status.st_dev,
                                  status.st_ino};
    close(fd);
    return held;
}

static bool is_still_held(const struct held_file *held)
{
    struct stat status;
    return held->fd > 0 && fstat(held->fd, &status) == 0 && status.st_dev == held->device &&
           status.st_ino == held->inode && status.st_nlink > 0;
}

int mtp_report_dir_open()
{
    return is_still_held(&held_directory)
               ? fcntl(held_directory.fd, F_DUPFD_CLOEXEC, 0)
               : open(mtp_settings_report_dir(), O_PATH | O_DIRECTORY | O_CLOEXEC);
}

void mtp_report_dir_hold()
{
    if (!mtp_settings_report_dir())
        return;
    int saved_errno = errno;
    held_directory = hold_file(mtp_report_dir_open());
    /* Only root can lose the right to make files there, and an open one can still be written. */
    if (held_directory.fd > 0 && setting(MTPOOL_OPT_REPORT_SECONDS) > 0 && geteuid() == 0)
        held_log = hold_file(
            openat(held_directory.fd, "mtpool.errors",
                   O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644));
    errno = saved_errno;
}

void mtp_report_dir_let_go()
{
    int saved_errno = errno;
    if (is_still_held(&held_directory))
        close(held_directory.fd);
    if (is_still_held(&held_log))
        close(held_log.fd);
    errno = saved_errno;
}

void mtp_report_dir_complain(int error)
{
    static long complainer; /* atomic: so that a forked child speaks for itself */
    long process = mtp_os_process_id();
    if (__atomic_exchange_n(&complainer, process, __ATOMIC_RELAXED) == process)
        return;
    mtp_say("cannot write a report in %.200s: %s", mtp_settings_report_dir(), strerror(error));
    if (is_still_held(&held_log)) {
        char line[160];
        (void)snprintf(line, sizeof line,
                       "process %ld, as user %ld, cannot write a report here: %.60s\n", process,
                       (long)geteuid(), strerror(error));
        mtp_os_write(held_log.fd, line, strlen(line));
    }
}
