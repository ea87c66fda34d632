/* glibc's calls for statistics and tuning, over the whole heap. The first level counts as fully
 * used. */
#include "../base/dropin.h"
#include "next.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>

#ifdef __GLIBC__

constexpr int NO_TRIM_THRESHOLD = 1 << 30;

struct heap_info {
    size_t held, live, unused, releasable;
};

static struct heap_info heap_info()
{
    mtpool_stats stats;
    mtpool_get_stats(&stats);
    size_t held = max_size(stats.committed_bytes + stats.first_level_bytes, stats.live_bytes);
    return (struct heap_info){held, stats.live_bytes, held - stats.live_bytes,
                              stats.retained_bytes};
}

static int clamp_to_int(size_t bytes)
{
    return (int)min_size(bytes, INT_MAX);
}

MTPOOL_API struct mallinfo mallinfo()
{
    struct heap_info info = heap_info();
    return (struct mallinfo){.arena = clamp_to_int(info.held),
                             .uordblks = clamp_to_int(info.live),
                             .fordblks = clamp_to_int(info.unused),
                             .keepcost = clamp_to_int(info.releasable)};
}

#if __GLIBC_PREREQ(2, 33)
MTPOOL_API struct mallinfo2 mallinfo2()
{
    struct heap_info info = heap_info();
    return (struct mallinfo2){.arena = info.held,
                              .uordblks = info.live,
                              .fordblks = info.unused,
                              .keepcost = info.releasable};
}
#endif

MTPOOL_API void malloc_stats()
{
    struct heap_info info = heap_info();
    (void)fprintf(stderr,
                  "Total (incl. mmap):\nsystem bytes     = %10zu\nin use bytes     = %10zu\n",
                  info.held, info.live);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
MTPOOL_API int malloc_info(int options, FILE *file)
{
    if (options != 0) {
        errno = EINVAL;
        return -1;
    }
    struct heap_info info = heap_info();
    int length = fprintf(file,
                         "<malloc version=\"1\">\n"
                         "<total type=\"rest\" count=\"0\" size=\"%zu\"/>\n"
                         "<total type=\"live\" size=\"%zu\"/>\n"
                         "<system type=\"current\" size=\"%zu\"/>\n"
                         "</malloc>\n",
                         info.unused, info.live, info.held);
    return length < 0 ? -1 : 0;
}

/* Programs also pass ordinary thresholds, to make glibc trim sooner. Those say nothing of how much
 * the pool should keep, so only a threshold that turns trimming off applies to it.
 * NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
MTPOOL_API int mallopt(int parameter, int value)
{
    if (parameter == M_TRIM_THRESHOLD && (value < 0 || value >= NO_TRIM_THRESHOLD))
        mtpool_set_option(MTPOOL_OPT_RETAIN, RETAIN_EVERYTHING);
    if (mtpool_get_option(MTPOOL_OPT_MAX_BYTES) != SIZE_MAX)
        mtp_next_mallopt(parameter, value);
    return 1;
}

#endif
