/* The few words that every file uses. */
#ifndef MTP_BASE_H
#define MTP_BASE_H

#if __STDC_VERSION__ < 202311L
#error "mtpool is written in C23: build it with -std=gnu23, by gcc 16 or clang 22"
#endif

#define MTPOOL_INSIDE_LIBRARY
#include <mtpool.h>

#define likely MTPOOL_LIKELY
#define unlikely MTPOOL_UNLIKELY
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
/* Inlines all that it calls, however deep, except NOINLINE and COLD functions. */
#define FLATTEN __attribute__((flatten, noinline))
/* For a variable of another file: reached directly, and not through the GOT. */
#define EXTERN extern __attribute__((visibility("hidden")))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* With dynamic TLS, glibc may call malloc to make room for a variable of malloc's. */
#if defined(__GLIBC__) && !defined(MTPOOL_NO_INLINE)
#define THREAD_LOCAL thread_local __attribute__((tls_model("initial-exec")))
#else
#define THREAD_LOCAL thread_local
#endif

/* For a field that is read without its lock, where a stale value does no harm. */
#define PEEK(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define POKE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

/* 32-bit x86 would align it to 4, which does not do for an atomic access. */
typedef uint64_t __attribute__((aligned(8))) atomic64;

/* Where the function that this is written in, or inlined into, will return to. */
#define CALLER __builtin_return_address(0)

#define ATOMIC_ADD(place, value) ((void)__atomic_fetch_add(&(place), value, __ATOMIC_RELAXED))
#define ATOMIC_OR(place, value) ((void)__atomic_fetch_or(&(place), value, __ATOMIC_RELAXED))
#define ATOMIC_AND(place, value) ((void)__atomic_fetch_and(&(place), value, __ATOMIC_RELAXED))

/* Keeps the compiler from reordering stores that a forked child may see only some of. */
#define IN_THIS_ORDER() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* A stated invariant. Only a build with -DMTP_CHECKED evaluates it. */
#ifdef MTP_CHECKED
#ifndef assert /* musl would declare its handler again, where mtpool.c has hidden every name */
#include <assert.h>
#endif
#define ASSERT(condition) assert(condition)
#else
#define ASSERT(condition) ((void)sizeof(!(condition)))
#endif

/* The struct of which `pointer` is the member `field`. */
#define CONTAINER_OF(type, field, pointer) ((type *)((uintptr_t)(pointer) - offsetof(type, field)))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
constexpr size_t CACHE_LINE = 64;
constexpr uint64_t HASH_MULTIPLIER = 0x9e3779b97f4a7c15; /* 2^64 / the golden ratio */
constexpr size_t MALLOC_ALIGNMENT = 16;                  /* for any type */

/* MSan cannot see this library's stores, and would report what they leave in a program's memory. */
__attribute__((weak, visibility("default"))) void __msan_unpoison(const volatile void *start,
                                                                  size_t bytes);

static inline void mark_as_written(const void *start, size_t bytes)
{
    if (unlikely(__msan_unpoison))
        __msan_unpoison(start, bytes);
}

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* a - b, or 0. */
static inline size_t excess(size_t a, size_t b)
{
    return a > b ? a - b : 0;
}

/* For a sum of counts that are read at different moments, and may have wrapped below zero. */
static inline size_t non_negative(size_t sum)
{
    return sum > SIZE_MAX - SIZE_MAX / 16 ? 0 : sum;
}

static inline size_t round_up(size_t size, size_t power_of_two)
{
    return (size + power_of_two - 1) & ~(power_of_two - 1);
}

/* The exponent of the least power of two that is at least `n`. */
static inline size_t log2_up(size_t n)
{
    return n > 1 ? 64 - (size_t)__builtin_clzll(n - 1) : 0;
}

static inline bool is_power_of_two(size_t n)
{
    return n != 0 && (n & (n - 1)) == 0;
}

#endif
