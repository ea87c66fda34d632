/* Reads one statistic, then the whole report as a Prometheus endpoint would serve it. */
#include <mtpool.h>
#include <stdio.h>

int main()
{
    char *greeting = mtpool_strdup("hello, world");

    mtpool_stats stats;
    mtpool_get_stats(&stats);
    printf("# %zu bytes live\n", stats.live_bytes);

    static char report[1 << 16];
    if (mtpool_format_stats(report, sizeof report, MTPOOL_FORMAT_PROMETHEUS) >= sizeof report)
        return 1;
    fputs(report, stdout);

    mtpool_free(greeting);
    return 0;
}
