/* The clock, resident memory, and a histogram of the times that single calls took. */
#ifndef STRESS_MEASURE_H
#define STRESS_MEASURE_H

#include <stdint.h>
#include <sys/types.h>

/* Eight bins for each doubling, up to 17 seconds. */
constexpr int HISTOGRAM_BINS = 256;

struct histogram {
    uint64_t bins[HISTOGRAM_BINS];
};

uint64_t now_ns();
double seconds_since(uint64_t start_ns);
void sleep_seconds(double seconds);

/* NAN once the process has ended. */
double resident_bytes(pid_t process);

void histogram_add(struct histogram *histogram, uint64_t ns);
void histogram_merge(struct histogram *into, const struct histogram *from);
/* The time that `share` of the samples stayed within; NAN if they are too few to tell. */
double histogram_quantile(const struct histogram *histogram, double share);

#endif
