/* The command line. */
#ifndef STRESS_OPTIONS_H
#define STRESS_OPTIONS_H

#include "sizes.h"

#include <stdio.h>

constexpr int EXIT_USAGE = 2;
constexpr int MOST_ROUNDS = 25;

enum allocator { ON_MTPOOL = 1, ON_MALLOC = 2, ON_BOTH = ON_MTPOOL | ON_MALLOC };

/* The table in options.c says what each field means. */
struct options {
    size_t threads, seed, live, burst, cross, turnover, forks, limit, rounds;
    double duration, stall;
    struct sizes sizes;
    enum allocator allocator;
    bool unsized, sweep, json, quiet;
};

/* Exits after --help, --version or a mistake. */
void options_parse(int argc, char **argv, struct options *options);

/* Prints the options that shape the load, each after a blank, as a shell would take them. */
void options_print_load(FILE *out);
void print_shell_word(FILE *out, const char *word);

#endif
