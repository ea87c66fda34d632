/* Reading and clearing pages without making untouched ones resident: to read such a page only maps
 * the system's shared page of zeroes. Every call is made with no lock. */
#ifndef MTP_PAGE_CONTENTS_H
#define MTP_PAGE_CONTENTS_H

#include "../base/base.h"

#include <string.h>

static inline bool is_filled_with(const char *start, size_t bytes, char value)
{
    return bytes == 0 || (*start == value && memcmp(start, start + 1, bytes - 1) == 0);
}

/* For memory that the program has just been using: writes only the pages that are not zero. */
void mtp_contents_clear_warm(char *start, size_t bytes);
/* For any other, much of which may not be mapped in at all. It asks the system first. */
void mtp_contents_clear(char *start, size_t bytes);

/* How many bytes of some free pages, in whole frames, the program had written all over. */
size_t mtp_contents_full_bytes(const char *start, size_t bytes);

#endif
