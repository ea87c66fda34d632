/* What debug mode leaves in free pages. */
#ifndef MTP_POISON_H
#define MTP_POISON_H

#include "../pages/pagemap.h"

/* Debug mode has no marks in spans. It fills free blocks, and guards, with this byte. */
#define POISON 0xdf

/* For a run that has just been taken: aborts if one of its pages was written to while it was free.
 * It names the block that is there now, of those that lie `stride` apart from `first`. */
void mtp_poison_check_pages(const struct run *run, const char *first, size_t stride);

#endif
