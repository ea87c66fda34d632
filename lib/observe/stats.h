/* The census, written out. */
#ifndef MTP_STATS_H
#define MTP_STATS_H

#include "output.h"

/* With a `pid` other than 0, each Prometheus sample has it as a label. */
void mtp_stats_put(struct output *out, mtpool_format format, long pid);
void mtp_stats_say_leaks();

#endif
