/* The census, written out. */
#ifndef MTP_STATS_H
#define MTP_STATS_H

#include "base.h"

/* As mtpool_format_stats. */
size_t mtp_stats_format(char *buffer, size_t size, mtpool_format format);
/* On stderr. */
void mtp_stats_print(mtpool_format format);
void mtp_stats_print_leaks(void);

#endif
