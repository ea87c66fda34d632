#include "poison.h"

#include "../base/message.h"

#define LEAST_PAGE_BYTES (4 * KIB)

/* A free page is all poison, or all zeroes once it has been released. */
void mtp_poison_check_pages(const struct run *run, const char *first, size_t stride)
{
    for (const char *page = run->start; page < run->start + run->bytes; page += LEAST_PAGE_BYTES) {
        char expected = *page == 0 && page[LEAST_PAGE_BYTES - 1] == 0 ? 0 : (char)POISON;
        for (const char *at = page; at < page + LEAST_PAGE_BYTES; at++)
            if (*at != expected)
                mtp_abort_misuse(WRITE_AFTER_FREE,
                                 first + excess((uintptr_t)at, (uintptr_t)first) / stride * stride);
    }
}
