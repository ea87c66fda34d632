/* Counts allocations by replacing malloc and free, but not calloc, over glibc's inner names. */
#include <stdlib.h>

void *__libc_malloc(size_t size);
void __libc_free(void *block);

static volatile size_t calls;

void *malloc(size_t size)
{
    calls++;
    return __libc_malloc(size);
}

void free(void *ptr)
{
    __libc_free(ptr);
}

int main()
{
    for (size_t size = 8; size < 1 << 22; size *= 3) {
        void *volatile block = calloc(1, size);
        free(block);
        block = malloc(size);
        void *volatile grown = realloc(block, 2 * size);
        free(grown);
    }
    return calls == 0;
}
