#include "list.h"

#include "../base/meta.h"
#include "../base/os.h"

/* An array has one more slot, below the first, for the last pop to copy into `next`. */
static size_t array_bytes(size_t room)
{
    return (size_t)1 << log2_up((room + 1) * sizeof(void *));
}

void mtp_list_free_array(struct list *list)
{
    if (list->slots)
        mtp_meta_free(list->slots - 1, array_bytes(list->room));
    list->slots = nullptr;
    list->room = 0;
}

bool mtp_list_make_room(struct list *list, size_t shard, size_t batch, size_t count)
{
    if (list->room >= 2 * batch)
        return true;
    size_t bytes = array_bytes(2 * batch);
    void **array = mtp_meta_alloc(shard, bytes);
    if (!array)
        return false;
    array[0] = nullptr;
    if (count > 0)
        memcpy(array + 1, list->slots, count * sizeof *array);
    mtp_list_free_array(list);
    list->slots = array + 1;
    list->room = (uint16_t)(bytes / sizeof *array - 1);
    return true;
}

bool mtp_list_is_long(const struct list *list)
{
    return array_bytes(list->room) >= META_PAGE;
}

void mtp_list_release_array(struct list *list)
{
    if (mtp_list_is_long(list))
        mtp_os_release(list->slots - 1, array_bytes(list->room));
}

void mtp_list_drain(struct list *list, bool is_first)
{
    size_t count = list_count(list);
    if (count == 0)
        return;
    ASSERT(is_first || count == 1);
    void *last = PEEK(list->ends->next);
    /* The common ledger, since the caller need not be the owner. */
    mtp_pool_give(nullptr, list->bucket, is_first ? list->slots : &last, count);
    list->seized = (uint16_t)(list->seized + count);
}

bool mtp_list_holds(const struct list *list, bool is_first, const void *block)
{
    for (size_t slot = list_count(list); slot-- > 0;)
        if ((is_first ? PEEK(list->slots[slot]) : PEEK(list->ends->next)) == block)
            return true;
    return false;
}
