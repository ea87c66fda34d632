/* Every form of operator new and delete, under its mangled name.
 *
 * C can neither throw nor catch. So a request that fails is handed to the C++ runtime's own
 * operator, which loops on malloc and std::new_handler, and then throws or returns null.
 *
 * A program may replace a few forms and count on the rest to call those, as the standard lays down.
 * So each form that is defined by another calls it by its exported name, and they are all weak, or
 * clang would bind those calls itself. */
#include "allocate.h"
#include "cxx_runtime.h"

#if __SIZEOF_SIZE_T__ == 8
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"
#define NEW "_Znw" SIZE
#define NEW_ARRAY "_Zna" SIZE
#define DELETE "_ZdlPv"
#define DELETE_ARRAY "_ZdaPv"

/* Starts the definition of a form. NOLINTBEGIN(bugprone-macro-parentheses) */
#define OPERATOR(symbol, declaration)                                                              \
    MTPOOL_API __attribute__((weak)) declaration __asm__(symbol);                                  \
    declaration
/* NOLINTEND(bugprone-macro-parentheses) */

enum {
    OF_OBJECT,
    OF_ALIGNED,
    OF_NOTHROW,
    OF_ARRAY_NOTHROW,
    OF_ALIGNED_NOTHROW,
    OF_ARRAY_ALIGNED_NOTHROW
};

static struct runtime_function runtime[] = {
    [OF_OBJECT] = {.name = NEW},
    [OF_ALIGNED] = {.name = NEW ALIGNED},
    [OF_NOTHROW] = {.name = NEW NOTHROW},
    [OF_ARRAY_NOTHROW] = {.name = NEW_ARRAY NOTHROW},
    [OF_ALIGNED_NOTHROW] = {.name = NEW ALIGNED NOTHROW},
    [OF_ARRAY_ALIGNED_NOTHROW] = {.name = NEW_ARRAY ALIGNED NOTHROW},
};

__attribute__((constructor)) static void preload_runtime()
{
    for (size_t i = 0; i < COUNT_OF(runtime); i++)
        mtp_cxx_runtime_preload(&runtime[i]);
}

/* The runtime's definition of a form. */
#define RUNTIME(form, index) ((typeof(form) *)mtp_cxx_runtime_find(&runtime[index]))

/* Gives this file's definition of a form a second name, which no program can replace. */
#define OWN(form, symbol) static typeof(form) own_##form __attribute__((alias(symbol)))
#define IS_OWN(form) likely(is_same((mtp_function *)(form), (mtp_function *)own_##form))

/* The asm keeps the compiler from answering in place of the loader. */
static inline bool is_same(mtp_function *exported, mtp_function *own)
{
    __asm__("" : "+r"(exported));
    return exported == own;
}

/* Stands for `const std::nothrow_t &`. */
typedef const struct nothrow *nothrow;

/* The runtime rounds a size up to its alignment, and does not notice if that wraps to a small one.
 * So it is given a size that does not wrap, and that is just as impossible. */
static size_t capped_size(size_t size, size_t alignment)
{
    return min_size(size, -alignment);
}

/* ---- new ---- */

NOINLINE static void *new_slow(size_t size, const void *caller)
{
    void *block = mtpool_malloc_slow_v2(size, caller);
    return block ? block : ((void *(*)(size_t))mtp_cxx_runtime_find(&runtime[OF_OBJECT]))(size);
}

OPERATOR(NEW, void *new_object(size_t size))
{
    void *block;
    return pop_any_type(size, &block) ? block : new_slow(size, CALLER);
}
OWN(new_object, NEW);

OPERATOR(NEW ALIGNED, void *new_aligned(size_t size, size_t alignment))
{
    void *block = allocate_aligned(alignment, size);
    return block ? block
                 : RUNTIME(new_aligned, OF_ALIGNED)(capped_size(size, alignment), alignment);
}
OWN(new_aligned, NEW ALIGNED);

OPERATOR(NEW_ARRAY, void *new_array(size_t size))
{
    return new_object(size);
}
OWN(new_array, NEW_ARRAY);

OPERATOR(NEW_ARRAY ALIGNED, void *new_array_aligned(size_t size, size_t alignment))
{
    return new_aligned(size, alignment);
}
OWN(new_array_aligned, NEW_ARRAY ALIGNED);

/* ---- nothrow new ----
 *
 * A replaced form may throw, so that call too is left to the runtime. */

OPERATOR(NEW NOTHROW, void *new_nothrow(size_t size, nothrow tag))
{
    void *block = IS_OWN(new_object) ? allocate_any_type(size) : nullptr;
    return block ? block : RUNTIME(new_nothrow, OF_NOTHROW)(size, tag);
}

OPERATOR(NEW_ARRAY NOTHROW, void *new_array_nothrow(size_t size, nothrow tag))
{
    void *block = IS_OWN(new_array) && IS_OWN(new_object) ? allocate_any_type(size) : nullptr;
    return block ? block : RUNTIME(new_array_nothrow, OF_ARRAY_NOTHROW)(size, tag);
}

OPERATOR(NEW ALIGNED NOTHROW, void *new_aligned_nothrow(size_t size, size_t alignment, nothrow tag))
{
    void *block = IS_OWN(new_aligned) ? allocate_aligned(alignment, size) : nullptr;
    return block ? block : RUNTIME(new_aligned_nothrow, OF_ALIGNED_NOTHROW)(size, alignment, tag);
}

OPERATOR(NEW_ARRAY ALIGNED NOTHROW,
         void *new_array_aligned_nothrow(size_t size, size_t alignment, nothrow tag))
{
    bool own = IS_OWN(new_array_aligned) && IS_OWN(new_aligned);
    void *block = own ? allocate_aligned(alignment, size) : nullptr;
    return block
               ? block
               : RUNTIME(new_array_aligned_nothrow, OF_ARRAY_ALIGNED_NOTHROW)(size, alignment, tag);
}

/* ---- delete ----
 *
 * As with free_sized, the address picks the list and the size goes unused. */

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

OPERATOR(DELETE, void delete_object(void *block))
{
    mtpool_free(block);
}
OWN(delete_object, DELETE);

/* The form that compilers call most, so it is spared the jump. */
OPERATOR(DELETE SIZE, void delete_sized(void *block, size_t size))
{
    if (IS_OWN(delete_object))
        mtpool_free(block);
    else
        delete_object(block);
}

OPERATOR(DELETE NOTHROW, void delete_nothrow(void *block, nothrow tag))
{
    delete_object(block);
}

OPERATOR(DELETE_ARRAY, void delete_array(void *block))
{
    delete_object(block);
}

OPERATOR(DELETE_ARRAY SIZE, void delete_array_sized(void *block, size_t size))
{
    delete_array(block);
}

OPERATOR(DELETE_ARRAY NOTHROW, void delete_array_nothrow(void *block, nothrow tag))
{
    delete_array(block);
}

OPERATOR(DELETE ALIGNED, void delete_aligned(void *block, size_t alignment))
{
    mtpool_free(block);
}

OPERATOR(DELETE SIZE ALIGNED, void delete_sized_aligned(void *block, size_t size, size_t alignment))
{
    delete_aligned(block, alignment);
}

OPERATOR(DELETE ALIGNED NOTHROW,
         void delete_aligned_nothrow(void *block, size_t alignment, nothrow tag))
{
    delete_aligned(block, alignment);
}

OPERATOR(DELETE_ARRAY ALIGNED, void delete_array_aligned(void *block, size_t alignment))
{
    delete_aligned(block, alignment);
}

OPERATOR(DELETE_ARRAY SIZE ALIGNED,
         void delete_array_sized_aligned(void *block, size_t size, size_t alignment))
{
    delete_array_aligned(block, alignment);
}

OPERATOR(DELETE_ARRAY ALIGNED NOTHROW,
         void delete_array_aligned_nothrow(void *block, size_t alignment, nothrow tag))
{
    delete_array_aligned(block, alignment);
}

/* NOLINTEND(misc-unused-parameters) */
