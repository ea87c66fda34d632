/* Commits the bug that its argument names, for trying the tools of docs/debugging.md. */
#include <mtpool.h>
#include <stdio.h>

enum { SIZE = 24 };

int main(int argc, char **argv)
{
    const char *bug = argc == 2 ? argv[1] : "";
    char *block = mtpool_alloc(SIZE);
    volatile char *bytes = block;
    if (!block)
        return 1;

    if (strcmp(bug, "overflow") == 0) {
        bytes[SIZE] = 'x';
        mtpool_free(block);
    } else if (strcmp(bug, "use-after-free") == 0) {
        mtpool_free(block);
        bytes[SIZE - 1] = 'x';
    } else if (strcmp(bug, "double-free") == 0) {
        mtpool_free(block);
        mtpool_free(block);
    } else if (strcmp(bug, "leak") == 0) {
        for (int i = 0; i < 100; i++)
            bytes = mtpool_alloc(SIZE);
        mtpool_free(block);
    } else {
        mtpool_free(block);
        if (strcmp(bug, "none") != 0) {
            fputs("usage: bugs overflow|use-after-free|double-free|leak|none\n", stderr);
            return 2;
        }
    }
    return bytes == nullptr;
}
