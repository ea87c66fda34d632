/* The next malloc in line, which is the drop-in's first level. */
#ifndef MTP_DROPIN_NEXT_H
#define MTP_DROPIN_NEXT_H

#include <stddef.h>

/* The definition that the drop-in hides, or NULL. */
void *mtp_next_function(const char *name);

/* Its calls of those names. Each returns 0 if it has none. */
int mtp_next_malloc_trim(size_t pad);
int mtp_next_mallopt(int parameter, int value);

#endif
