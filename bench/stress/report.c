#include "report.h"

#include "sweep.h"

#include <errno.h>
#include <math.h>
#include <mtpool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB (1 << 20)

static const struct {
    const char *key, *label;
    double unit; /* of the label; JSON has plain units */
    int decimals;
} figures[FIGURES] = {
    [SPEED] = {"operations_per_second", "operations a second, millions", 1e6, 2},
    [OPERATIONS] = {"operations", "operations, millions", 1e6, 2},
    [CROSS_PERCENT] = {"cross_percent", "cross-thread frees, %", 1, 1},
    [P99_NS] = {"p99_ns", "one call, p99, ns", 1, 0},
    [P999_NS] = {"p999_ns", "one call, p99.9, ns", 1, 0},
    [P9999_NS] = {"p9999_ns", "one call, p99.99, ns", 1, 0},
    [PEAK_RESIDENT] = {"peak_resident_bytes", "resident at peak, MiB", MIB, 1},
    [CACHED] = {"cached_bytes", "cached at the end, KiB", 1024, 0},
    [REFILLS] = {"refills", "refills", 1, 0},
    [FLUSHES] = {"flushes", "flushes", 1, 0},
    [LOCK_WAITS] = {"lock_waits", "lock waits", 1, 0},
    [THREADS_STARTED] = {"threads_started", "threads started", 1, 0},
    [FORKS] = {"forks", "forks", 1, 0},
    [EVICTIONS] = {"evictions", "blocks evicted at the limit", 1, 0},
    [REFUSALS] = {"refusals", "requests refused at the limit", 1, 0},
};

static double figure_of(const struct result *result, enum figure figure)
{
    return result->outcome->figures[figure];
}

static const char *allocator_of(const struct result *result)
{
    return result->contender.allocator == ON_MALLOC ? "malloc" : "mtpool";
}

static struct advice advise(const struct result *results, size_t count)
{
    return sweep_advise(results, count, mtpool_get_option(MTPOOL_OPT_BATCH));
}

/* ---- Text ---- */

static void print_cell(int width, double value, double unit, int decimals)
{
    if (isnan(value))
        printf("%*s", width, "-");
    else
        printf("%*.*f", width, decimals, value / unit);
}

static void print_side_by_side(const struct result *results, size_t count)
{
    printf("%-30s", "");
    for (size_t i = 0; i < count; i++)
        printf("%12s", results[i].contender.name);
    for (enum figure figure = 0; figure < FIGURES; figure++) {
        if (isnan(figure_of(results, figure)) && isnan(figure_of(&results[count - 1], figure)))
            continue;
        printf("\n%-30s", figures[figure].label);
        for (size_t i = 0; i < count; i++)
            print_cell(12, figure_of(&results[i], figure), figures[figure].unit,
                       figures[figure].decimals);
    }

    printf("\n\nresident MiB in each tenth of the run\n");
    for (size_t i = 0; i < count; i++) {
        printf("%-6s", results[i].contender.name);
        for (int period = 0; period < PERIODS; period++) {
            putchar(' ');
            print_cell(6, results[i].outcome->resident[period], MIB, 1);
        }
        putchar('\n');
    }
    if (count == 2)
        printf("\nmtpool ran at %.2f times the speed of malloc, the checking included.\n",
               figure_of(&results[0], SPEED) / figure_of(&results[1], SPEED));
}

static void print_advice(struct advice advice)
{
    double best = figure_of(advice.best, SPEED);
    if (advice.best == advice.automatic)
        puts("The default, auto, is already within noise of the best.");
    else
        printf("A batch of %s is %.2f times as fast as the default, auto.\n",
               advice.best->contender.name, best / figure_of(advice.automatic, SPEED));

    if (advice.present != advice.best && advice.present != advice.automatic)
        printf("That is %.2f times the speed of the present MTPOOL_BATCH=%s.\n",
               best / figure_of(advice.present, SPEED), advice.present->contender.name);
    if (advice.present == advice.best)
        puts("Nothing to change.");
    else
        printf("Set: MTPOOL_BATCH=%s\n", advice.best->contender.name);
}

static void print_sweep(const struct result *results, size_t count)
{
    puts("       million operations a second     per million operations\n"
         "batch   median   slowest   fastest       refills   lock waits   cached KiB");
    for (const struct result *result = results; result < results + count; result++) {
        double millions = figure_of(result, OPERATIONS) / 1e6;
        printf("%5s %8.2f %9.2f %9.2f %13.0f %12.1f %12.0f\n", result->contender.name,
               figure_of(result, SPEED) / 1e6, result->slowest / 1e6, result->fastest / 1e6,
               figure_of(result, REFILLS) / millions, figure_of(result, LOCK_WAITS) / millions,
               figure_of(result, CACHED) / 1024);
    }
    putchar('\n');
    print_advice(advise(results, count));
}

/* ---- JSON ---- */

static void print_json_string(const char *text)
{
    putchar('"');
    for (; *text; text++)
        if (*text == '"' || *text == '\\' || (unsigned char)*text < ' ')
            printf("\\u%04x", (unsigned)*text);
        else
            putchar(*text);
    putchar('"');
}

static void print_json_number(double value)
{
    if (isnan(value))
        fputs("null", stdout);
    else
        printf("%.15g", value);
}

static void print_json_result(const struct result *result)
{
    printf("{\"allocator\": \"%s\"", allocator_of(result));
    if (result->contender.sets_batch)
        printf(", \"batch\": \"%s\"", result->contender.name);
    for (enum figure figure = 0; figure < FIGURES; figure++) {
        printf(", \"%s\": ", figures[figure].key);
        print_json_number(figure_of(result, figure));
    }
    printf(", \"slowest\": %.0f, \"fastest\": %.0f, \"resident_bytes\": ", result->slowest,
           result->fastest);
    for (int period = 0; period < PERIODS; period++) {
        fputs(period ? ", " : "[", stdout);
        print_json_number(result->outcome->resident[period]);
    }
    fputs("]}", stdout);
}

/* ---- Verdicts ---- */

void report_pass(const struct options *options, const struct result *results, size_t count)
{
    if (!options->json) {
        (options->sweep ? print_sweep : print_side_by_side)(results, count);
        printf("\nPASS: every block kept its contents (%zu threads, seed %zu)\n", options->threads,
               options->seed);
        return;
    }
    printf("{\"verdict\": \"pass\", \"seed\": %zu, ", options->seed);
    if (options->sweep)
        printf("\"best_batch\": \"%s\", ", advise(results, count).best->contender.name);
    fputs("\"results\": ", stdout);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ",\n  " : "[\n  ", stdout);
        print_json_result(&results[i]);
    }
    puts("\n]}");
}

static void print_command(FILE *out, const struct result *result)
{
    for (char **variable = environ; *variable; variable++) {
        const char *value = strchr(*variable, '=');
        if (value && (strncasecmp(*variable, "MTPOOL_", 7) == 0 ||
                      strncmp(*variable, "LD_PRELOAD=", 11) == 0)) {
            fprintf(out, "%.*s=", (int)(value - *variable), *variable);
            print_shell_word(out, value + 1);
            fputc(' ', out);
        }
    }
    if (result->contender.sets_batch)
        fprintf(out, "MTPOOL_BATCH=%s ", result->contender.name);
    print_shell_word(out, program_invocation_name);
    options_print_load(out);
    fprintf(out, " --allocator %s", allocator_of(result));
}

void report_failure(const struct options *options, const struct result *result)
{
    if (!options->json) {
        printf("FAIL on %s: %s\nTo repeat it:\n  ", allocator_of(result), result->outcome->failure);
        print_command(stdout, result);
        putchar('\n');
        return;
    }
    printf("{\"verdict\": \"fail\", \"seed\": %zu, \"failure\": ", options->seed);
    print_json_string(result->outcome->failure);
    char *command = nullptr;
    size_t length;
    FILE *out = open_memstream(&command, &length);
    if (out) {
        print_command(out, result);
        fclose(out);
        fputs(", \"repeat\": ", stdout);
        print_json_string(command);
        free(command);
    }
    puts("}");
}
