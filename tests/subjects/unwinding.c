/* Registers its own frames, as a JIT compiler does. libgcc's unwinder sorts them on first use, and
 * calls malloc for that with its lock held. */
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

void __register_frame(void *frames);

/* The header of the table points at the frames, by a 32-bit offset that follows four bytes. */
static int register_frames(struct dl_phdr_info *object, size_t, void *)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME) {
            char *field = (char *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr + 4);
            int32_t offset;
            memcpy(&offset, field, sizeof offset);
            __register_frame(field + offset);
        }
    }
    return 1;
}

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *, void *count)
{
    ++*(int *)count;
    return _URC_NO_REASON;
}

int main()
{
    alarm(20);
    int frames = 0;
    dl_iterate_phdr(register_frames, nullptr);
    _Unwind_Backtrace(count_frame, &frames);
    void *volatile block = malloc(1000);
    free(block);
    return frames == 0;
}
