#include <mtpool.h>
#include <stdio.h>

struct point {
    double x, y, z;
};

int main()
{
    struct point *point = MTPOOL_NEW(struct point);
    if (!point)
        return 1;
    printf("%zu bytes, with no header\n", mtpool_usable_size(point));
    MTPOOL_DELETE(point); /* or mtpool_free(point), on any thread */
    return 0;
}
