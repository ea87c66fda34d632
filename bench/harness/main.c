/* Runs one workload once, and prints its results as lines of "name value". */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "door.h"
#include "workloads/workloads.h"

static const struct workload {
    const char *name;
    void (*run)();
} workloads[] = {
#define ENTRY(name) {#name, run_##name},
    EACH_WORKLOAD(ENTRY)
#undef ENTRY
};

[[noreturn]] static void usage()
{
#define NAME(name) " " #name
    fail("usage: [-i] [-v VARIANT] [-t THREADS] [-l LIVE_SCALE] [-w WORK_SCALE] WORKLOAD\n"
         "-i starts an idle thread first\n"
         "workloads:" EACH_WORKLOAD(NAME));
#undef NAME
}

static double number(const char *text, double most)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= 0 && value <= most))
        usage();
    return value;
}

/* The runner compares this with the library that it meant to measure. */
static void report_library()
{
    Dl_info found;
    if (!dladdr((void *)(uintptr_t)DOOR_SYMBOL, &found))
        fail("the allocator is not loaded");
    printf("library %s\n", found.dli_fname);
}

/* Comes last, so that a workload's first call is the allocator's first too. */
static void check_ownership()
{
    void *block = new_block(LARGEST_SIZE, 0);
    if (!door_owns(block))
        fail("the pool is passing its calls to malloc");
    door_free(block, LARGEST_SIZE);
}

int main(int argc, char **argv)
{
    static char output[BUFSIZ];
    setvbuf(stdout, output, _IOFBF, sizeof output);

    for (int letter; (letter = getopt(argc, argv, "iv:t:l:w:")) != -1;) {
        if (letter == 'i')
            options.idle_thread = true;
        else if (letter == 'v')
            options.variant = (unsigned)number(optarg, UINT32_MAX);
        else if (letter == 't')
            options.threads = (unsigned)number(optarg, 10000);
        else if (letter == 'l')
            options.live = number(optarg, 10000);
        else if (letter == 'w')
            options.work = number(optarg, 1000);
        else
            usage();
    }

    if (options.idle_thread)
        start_idle_thread();
    for (size_t i = 0; optind == argc - 1 && i < sizeof workloads / sizeof *workloads; i++) {
        if (strcmp(argv[optind], workloads[i].name) == 0) {
            report_library();
            workloads[i].run();
            check_ownership();
            return EXIT_SUCCESS;
        }
    }
    usage();
}
