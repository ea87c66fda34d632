/* Rebuilding the zones from the page map, with no other thread in the library. */
#ifndef MTP_PAGES_MEND_H
#define MTP_PAGES_MEND_H

#include "pagemap.h"

/* Counts every run as committed, and shows each to `visit`. What is in no run becomes dirty. */
void mtp_pages_mend(void (*visit)(struct run *run));

#endif
