/* A tiny program, which fails if it has more mapped than mlockall usually allows: 8 MiB. */
#include <stdio.h>
#include <stdlib.h>

int main()
{
    for (size_t size = 16; size <= 4096; size *= 2) {
        void *volatile block = malloc(size);
        free(block);
    }
    char text[64] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(text, sizeof text, file))
        return 1;
    return strtoul(text, nullptr, 10) * 4096 > 8 << 20;
}
