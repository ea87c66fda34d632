#include "measure.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

uint64_t now_ns()
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

double seconds_since(uint64_t start_ns)
{
    return (double)(now_ns() - start_ns) / 1e9;
}

void sleep_seconds(double seconds)
{
    time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, nullptr);
}

double resident_bytes(pid_t process)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/statm", (int)process);
    FILE *file = fopen(text, "re");
    if (!file)
        return NAN;
    const char *second_field = fgets(text, sizeof text, file) ? strchr(text, ' ') : nullptr;
    fclose(file);
    double pages = second_field ? strtod(second_field, nullptr) : 0;
    return pages > 0 ? pages * (double)sysconf(_SC_PAGESIZE) : NAN;
}

void histogram_add(struct histogram *histogram, uint64_t ns)
{
    unsigned shift = ns < 16 ? 0 : 60 - (unsigned)__builtin_clzll(ns);
    uint64_t bin = (uint64_t)shift * 8 + (ns >> shift);
    histogram->bins[bin < HISTOGRAM_BINS ? bin : HISTOGRAM_BINS - 1]++;
}

static double longest_in(unsigned bin)
{
    return bin < 16 ? bin : (double)(((uint64_t)(bin % 8 + 9) << (bin / 8 - 1)) - 1);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    for (unsigned bin = 0; bin < HISTOGRAM_BINS; bin++)
        into->bins[bin] += from->bins[bin];
}

double histogram_quantile(const struct histogram *histogram, double share)
{
    uint64_t total = 0;
    for (unsigned bin = 0; bin < HISTOGRAM_BINS; bin++)
        total += histogram->bins[bin];
    uint64_t beyond = (uint64_t)((double)total * (1 - share));
    if (beyond == 0)
        return NAN;
    unsigned bin = HISTOGRAM_BINS - 1;
    for (uint64_t seen = histogram->bins[bin]; seen <= beyond; seen += histogram->bins[bin])
        bin--;
    return longest_in(bin);
}
