/* Counts calls of malloc. */
#include "spy.h"

#include <stdatomic.h>
#include <stdio.h>

static atomic_bool watching;
static atomic_ullong mallocs;

void spy_watch(bool on)
{
    watching = on;
}

void *__libc_malloc(size_t size);
void *malloc(size_t size);

void *malloc(size_t size)
{
    if (watching)
        mallocs++;
    return __libc_malloc(size);
}

__attribute__((destructor)) static void report_count()
{
    printf("mallocs %llu\n", mallocs);
}
