/* Allocates ahead of the C library's constructor, which is what sets `environ`. */
#include <mtpool.h>

#include <stdio.h>

static void allocate()
{
    mtpool_free(mtpool_alloc(8));
}

__attribute__((section(".preinit_array"), used)) static void (*const early)() = allocate;

int main()
{
    printf("batch=%zu\n", mtpool_get_option(MTPOOL_OPT_BATCH));
    return 0;
}
