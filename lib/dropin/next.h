/* The next malloc in line, which is the drop-in's first level. */
#ifndef MTP_DROPIN_NEXT_H
#define MTP_DROPIN_NEXT_H

#include <stddef.h>

int mtp_next_malloc_trim(size_t pad);

#endif
