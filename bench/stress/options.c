#include "options.h"

#include "measure.h"
#include "parse.h"

#include <getopt.h>
#include <mtpool.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

struct spec;

/* A kind of value. */
struct kind {
    const char *placeholder;
    const char *accepts; /* followed by the option's bounds, if it has any */
    bool (*parse)(const struct spec *spec, void *field);
};

struct spec {
    const char *name;
    const struct kind *kind; /* NULL for a flag */
    size_t field;
    const char *text; /* the default, until the command line replaces it */
    const char *help;
    size_t least, most;
};

static bool within_bounds(const struct spec *spec, const size_t *value)
{
    return *value >= spec->least && *value <= spec->most;
}

static bool parse_count(const struct spec *spec, void *field)
{
    return mtp_parse_count(spec->text, field) && within_bounds(spec, field);
}

static bool parse_percent(const struct spec *spec, void *field)
{
    char *end;
    *(size_t *)field = strtoul(spec->text, &end, 10);
    return end != spec->text && !end[*end == '%'] && within_bounds(spec, field);
}

static bool parse_bytes(const struct spec *spec, void *field)
{
    return mtp_parse_bytes(spec->text, field);
}

static bool parse_sizes(const struct spec *spec, void *field)
{
    return sizes_parse(spec->text, field);
}

static bool parse_time(const struct spec *spec, void *field)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    char *unit;
    double number = strtod(spec->text, &unit);
    unit += strspn(unit, " ");
    for (size_t i = 0; i < COUNT(units); i++)
        if (strcasecmp(unit, units[i].name) == 0) {
            double seconds = *(double *)field = number * units[i].seconds;
            return seconds >= 1e-3 && seconds <= 1000 * 3600;
        }
    return false;
}

static bool parse_allocator(const struct spec *spec, void *field)
{
    static const char *const names[] = {
        [ON_MTPOOL] = "mtpool", [ON_MALLOC] = "malloc", [ON_BOTH] = "both"};
    for (enum allocator choice = ON_MTPOOL; choice <= ON_BOTH; choice++)
        if (strcasecmp(spec->text, names[choice]) == 0) {
            *(enum allocator *)field = choice;
            return true;
        }
    return false;
}

static const struct kind a_count = {"N", "a whole number", parse_count};
static const struct kind a_percent = {"PERCENT", "a whole percentage", parse_percent};
static const struct kind a_size = {"BYTES", "a size such as 4096, 64k or 1.5G", parse_bytes};
static const struct kind a_time = {"TIME", "a time from 1ms to 1000h, such as 5, 0.5s or 10m",
                                   parse_time};
static const struct kind a_name = {"NAME", "mtpool, malloc or both", parse_allocator};
static const struct kind a_mix = {"LIST",
                                  "sizes or ranges from 1 to 16M, such as 8-128 or 24:9,100-1k:1, "
                                  "with no weight below 1/4096 of the total",
                                  parse_sizes};

#define FIELD(name, kind) #name, kind, offsetof(struct options, name)

/* The options that shape the load come first, up to --allocator. */
static struct spec specs[] = {
    {FIELD(threads, &a_count), "8", "threads running at once", 1, 10000},
    {FIELD(duration, &a_time), nullptr, "length of each run (5s; 0.5s with --sweep)", 0, 0},
    {FIELD(seed, &a_count), nullptr, "seed of every choice (taken from the clock)", 0, UINT32_MAX},
    {FIELD(sizes, &a_mix), "8-128", "SIZE[-SIZE][:WEIGHT],...", 0, 0},
    {FIELD(live, &a_count), "1000", "blocks that each thread keeps live", 1, 1000000000},
    {FIELD(burst, &a_count), "256", "blocks freed, then allocated, in a row", 1, 1000000000},
    {FIELD(cross, &a_percent), "10", "frees of blocks from other threads", 0, 100},
    {FIELD(turnover, &a_count), "0", "replace a thread after N operations; 0 is never", 0,
     SIZE_MAX},
    {FIELD(forks, &a_count), "0", "forks a second; each child allocates too", 0, 1000},
    {FIELD(limit, &a_size), nullptr, "set MTPOOL_LIMIT, and evict blocks at it", 0, 0},
    {FIELD(unsized, nullptr), nullptr, "use mtpool_free, not mtpool_free_sized", 0, 0},
    {FIELD(stall, &a_time), "60s", "fail after this long without progress", 0, 0},
    {FIELD(allocator, &a_name), "mtpool", "mtpool, malloc, or both side by side", 0, 0},
    {FIELD(sweep, nullptr), nullptr, "try batch sizes, and say what to set", 0, 0},
    {FIELD(rounds, &a_count), nullptr, "runs of each; the median is shown (1; 5 with --sweep)", 1,
     MOST_ROUNDS},
    {FIELD(json, nullptr), nullptr, "report as JSON", 0, 0},
    {FIELD(quiet, nullptr), nullptr, "show no progress", 0, 0},
};

static struct spec *spec_of(size_t field)
{
    struct spec *spec = specs;
    while (spec->field != field)
        spec++;
    return spec;
}

#define SPEC(name) spec_of(offsetof(struct options, name))

[[noreturn]] static void suggest_help()
{
    fputs("Try 'mtpool-stress --help'.\n", stderr);
    exit(EXIT_USAGE);
}

[[noreturn, gnu::format(printf, 1, 2)]] static void refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("mtpool-stress: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    suggest_help();
}

static void print_help()
{
    puts("Usage: mtpool-stress [OPTION]...\n"
         "Allocate and free from many threads, checking the contents of every block.\n");
    for (const struct spec *spec = specs; spec < specs + COUNT(specs); spec++) {
        int width = printf("  --%s %s", spec->name, spec->kind ? spec->kind->placeholder : "");
        printf("%*s%s", 20 - width, "", spec->help);
        if (spec->text)
            printf(" (%s)", spec->text);
        putchar('\n');
    }
    puts("  --help, --version\n\n"
         "The MTPOOL_* variables apply. Exit status: 0 passed, 1 failed, 2 bad usage.");
}

static void read_arguments(int argc, char **argv)
{
    enum { FIRST_SPEC = 256 };
    struct option known[COUNT(specs) + 3] = {{"help", no_argument, nullptr, 'h'},
                                             {"version", no_argument, nullptr, 'V'}};
    for (size_t i = 0; i < COUNT(specs); i++)
        known[i + 2] =
            (struct option){specs[i].name, specs[i].kind != nullptr, nullptr, FIRST_SPEC + (int)i};

    const char *typed[COUNT(specs)] = {};
    for (int found; (found = getopt_long(argc, argv, "hV", known, nullptr)) != -1;) {
        if (found >= FIRST_SPEC) {
            typed[found - FIRST_SPEC] = optarg ? optarg : "";
            continue;
        }
        if (found == 'h')
            print_help();
        else if (found == 'V')
            puts("mtpool-stress " MTPOOL_VERSION);
        else
            suggest_help();
        exit(EXIT_SUCCESS);
    }
    if (optind < argc)
        refuse("unexpected argument '%s'", argv[optind]);
    for (size_t i = 0; i < COUNT(specs); i++)
        if (typed[i])
            specs[i].text = typed[i];
}

static void default_to(struct spec *spec, const char *text)
{
    if (!spec->text)
        spec->text = text;
}

static void parse_value(const struct spec *spec, void *field)
{
    if (!spec->kind)
        *(bool *)field = true;
    else if (spec->kind->parse(spec, field))
        return;
    else if (spec->most && spec->most != SIZE_MAX)
        refuse("--%s takes %s from %zu to %zu, not '%s'", spec->name, spec->kind->accepts,
               spec->least, spec->most, spec->text);
    else
        refuse("--%s takes %s, not '%s'", spec->name, spec->kind->accepts, spec->text);
}

static void check_together(const struct options *options)
{
    if (options->allocator != ON_MTPOOL && (options->limit || options->sweep))
        refuse("--%s needs --allocator mtpool", options->sweep ? "sweep" : "limit");
    if (options->sweep && mtpool_get_option(MTPOOL_OPT_FORCE_MALLOC))
        refuse("--sweep has no batches to tune while MTPOOL_FORCE_MALLOC is on");
    if (options->sweep && options->rounds < 3)
        refuse("--sweep needs --rounds 3 or more to tell a gain from noise");

    double slot_bytes = 16 + (options->limit ? 0 : options->sizes.mean);
    double needed = (double)options->threads * (double)options->live * slot_bytes;
    double present = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    if (needed > present)
        refuse("--threads, --live and --sizes come to %.1f GiB, and this machine has %.1f",
               needed / (1 << 30), present / (1 << 30));
}

void options_parse(int argc, char **argv, struct options *options)
{
    static char seed[16];
    snprintf(seed, sizeof seed, "%u", (unsigned)(now_ns() % 1000000));

    read_arguments(argc, argv);
    default_to(SPEC(seed), seed);
    default_to(SPEC(duration), SPEC(sweep)->text ? "0.5s" : "5s");
    default_to(SPEC(rounds), SPEC(sweep)->text ? "5" : "1");
    for (const struct spec *spec = specs; spec < specs + COUNT(specs); spec++)
        if (spec->text)
            parse_value(spec, (char *)options + spec->field);
    check_together(options);
}

void print_shell_word(FILE *out, const char *word)
{
    if (!strpbrk(word, " \t\r\n'\"\\$`&|;<>()*?[]{}#~!")) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (; *word; word++)
        if (*word == '\'')
            fputs("'\\''", out);
        else
            fputc(*word, out);
    fputc('\'', out);
}

void options_print_load(FILE *out)
{
    for (const struct spec *spec = specs; spec < SPEC(allocator); spec++)
        if (spec->text) {
            fprintf(out, " --%s%s", spec->name, spec->kind ? " " : "");
            print_shell_word(out, spec->text);
        }
}
