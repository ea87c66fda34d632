#include "watch.h"

#include "measure.h"
#include "run.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct watch {
    const struct options *options;
    const char *label;
    struct outcome *outcome;
    pid_t child;
    double shown_at; /* when progress was last shown, in seconds into the run */
    uint64_t shown_operations;
    uint64_t pulse, pulse_ns; /* the run's counters when they last moved */
};

static void raise_to(double *peak, double value)
{
    if (isnan(*peak) || value > *peak)
        *peak = value;
}

/* A terminal gets one line, rewritten; a log gets at most twenty for a run. */
static void show_progress(struct watch *watch, double seconds, double resident)
{
    bool terminal = isatty(STDERR_FILENO);
    double duration = watch->options->duration;
    double interval = terminal ? 0.2 : duration > 20 ? duration / 20 : 1;
    if (watch->options->quiet || seconds < watch->shown_at + interval)
        return;
    uint64_t operations = watch->outcome->operations;
    fprintf(stderr, "[%s] %5.1f of %g s, %6.1f M operations/s, %7.1f MiB resident%s", watch->label,
            seconds, duration,
            (double)(operations - watch->shown_operations) / (seconds - watch->shown_at) / 1e6,
            resident / (1 << 20), terminal ? "\033[K\r" : "\n");
    watch->shown_at = seconds;
    watch->shown_operations = operations;
}

static void sample(struct watch *watch)
{
    struct outcome *outcome = watch->outcome;
    double resident = resident_bytes(watch->child);
    raise_to(&outcome->figures[PEAK_RESIDENT], resident);
    if (!outcome->started_ns || isnan(resident))
        return;
    double seconds = seconds_since(outcome->started_ns);
    if (seconds < watch->options->duration) {
        raise_to(&outcome->resident[(int)(seconds / watch->options->duration * PERIODS) % PERIODS],
                 resident);
        show_progress(watch, seconds, resident);
    }
}

static bool has_stalled(struct watch *watch)
{
    uint64_t pulse = watch->outcome->operations + watch->outcome->heartbeat;
    if (pulse != watch->pulse) {
        watch->pulse = pulse;
        watch->pulse_ns = now_ns();
    }
    return seconds_since(watch->pulse_ns) > watch->options->stall;
}

#define EXPLAIN(outcome, ...) snprintf((outcome)->failure, sizeof(outcome)->failure, __VA_ARGS__)

static void follow(struct watch *watch)
{
    struct outcome *outcome = watch->outcome;
    double pause = watch->options->duration / (3 * PERIODS);
    int status = 0;
    while (waitpid(watch->child, &status, WNOHANG) == 0) {
        sample(watch);
        if (has_stalled(watch)) {
            kill(watch->child, SIGKILL);
            waitpid(watch->child, nullptr, 0);
            EXPLAIN(outcome, "stalled: no progress for %g s", watch->options->stall);
            return;
        }
        sleep_seconds(pause < 0.05 ? pause : 0.05);
    }
    raise_to(&outcome->figures[PEAK_RESIDENT], outcome->resident[0]);
    if (WIFSIGNALED(status))
        EXPLAIN(outcome, "killed by signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status) != EXIT_SUCCESS && !outcome->failure[0])
        EXPLAIN(outcome, "ended with status %d", WEXITSTATUS(status));
}

bool watch_run(const struct options *options, const struct contender *contender, const char *label,
               struct outcome *outcome)
{
    /* Were SIGCHLD inherited as ignored, the status of a crashed run would be lost. */
    signal(SIGCHLD, SIG_DFL);
    for (int period = 0; period < PERIODS; period++)
        outcome->resident[period] = NAN;
    struct watch watch = {options, label, outcome, .pulse_ns = now_ns()};
    watch.child = run_start(options, contender, outcome);
    if (watch.child < 0)
        EXPLAIN(outcome, "cannot fork: %s", strerror(errno));
    else
        follow(&watch);

    if (!options->quiet && isatty(STDERR_FILENO))
        fputs("\033[K", stderr);
    else if (!options->quiet && watch.shown_at == 0)
        fprintf(stderr, "[%s] ended\n", label);
    return !outcome->failure[0];
}
