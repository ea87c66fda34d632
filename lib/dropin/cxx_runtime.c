/* Reads the loaded objects' symbol tables, because dlsym cannot do this job. It does not see a
 * runtime that came in with a local plugin, it finds another allocator's operators first, and the
 * dlopen that would cure both needs memory just when there is none. */
#include "cxx_runtime.h"

#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What tells a C++ runtime from an allocator that also defines operator new. */
#define GET_NEW_HANDLER "_ZSt15get_new_handlerv"

/* The start of a DT_GNU_HASH section. A Bloom filter, the slots and the chains follow. */
struct gnu_hash {
    uint32_t slots, first_symbol, filter_words, filter_shift;
    ElfW(Addr) filter[];
};

struct search {
    const char *name;
    uintptr_t address;
};

/* The loader has relocated these entries in most objects, but not in all. */
static const void *dynamic_table(const struct dl_phdr_info *object, long tag)
{
    uintptr_t base = object->dlpi_addr;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = (const void *)(base + object->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0));
    }
    return nullptr;
}

static uint32_t hash_of(const char *name)
{
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    return hash;
}

/* 0 if the object does not define the name. */
static uintptr_t definition(const struct dl_phdr_info *object, const char *name)
{
    const struct gnu_hash *table = dynamic_table(object, DT_GNU_HASH);
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    if (!table || !symbols || !names)
        return 0;

    const uint32_t *slots = (const void *)(table->filter + table->filter_words);
    const uint32_t *chains = slots + table->slots;
    for (uint32_t i = slots[hash_of(name) % table->slots]; i != STN_UNDEF; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && strcmp(names + symbols[i].st_name, name) == 0)
            return object->dlpi_addr + symbols[i].st_value;
        if (chains[i - table->first_symbol] & 1) /* marks the end of a chain */
            break;
    }
    return 0;
}

static int search_object(struct dl_phdr_info *object, size_t, void *context)
{
    struct search *search = context;
    if (definition(object, GET_NEW_HANDLER))
        search->address = definition(object, search->name);
    return search->address != 0;
}

/* Bound only if a runtime came in with the program, and that is never unloaded. */
__attribute__((weak, visibility("default"))) void get_new_handler(void) __asm__(GET_NEW_HANDLER);

void mtp_cxx_runtime_preload(struct runtime_function *function)
{
    struct search search = {function->name, 0};
    if (get_new_handler && dl_iterate_phdr(search_object, &search))
        __atomic_store_n(&function->preloaded, (mtp_function *)search.address, __ATOMIC_RELAXED);
}

mtp_function *mtp_cxx_runtime_find(const struct runtime_function *function)
{
    mtp_function *preloaded = __atomic_load_n(&function->preloaded, __ATOMIC_RELAXED);
    if (preloaded)
        return preloaded;
    struct search search = {function->name, 0};
    if (!dl_iterate_phdr(search_object, &search)) {
        fputs("mtpool: operator new failed, and no C++ runtime is loaded to say so\n", stderr);
        abort();
    }
    return (mtp_function *)search.address;
}
