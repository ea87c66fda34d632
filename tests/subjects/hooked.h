#ifndef TESTS_HOOKED_H
#define TESTS_HOOKED_H

#include <stddef.h>

struct allocator {
    void *(*allocate)(size_t size);
    void (*release)(void *block);
};

/* Returns 0 if parent and child both get through. */
int fork_while_allocating(struct allocator *allocator);

#endif
