// Cases for a plain C++ program, whose main is in main.cpp.
#ifndef TESTS_CXX_CHECK_HPP
#define TESTS_CXX_CHECK_HPP

#include <mtpool.h>

#include <cstddef>
#include <cstdint>

struct test_case {
    test_case(const char *case_name, void (*case_run)()) noexcept;

    const char *name;
    void (*run)();
    const test_case *next;
};

#define CASE(name)                                                                                 \
    static void name();                                                                            \
    static const test_case name##_case(#name, name);                                               \
    static void name()

[[noreturn]] void check_failed(const char *file, int line, const char *condition);

#define CHECK(...) ((__VA_ARGS__) ? void() : check_failed(__FILE__, __LINE__, #__VA_ARGS__))

template <class Error, class Action>
bool throws(Action action)
{
    try {
        action();
    } catch (const Error &) {
        return true;
    }
    return false;
}

// Keeps the compiler from removing an allocation, or assuming anything of an address or a size.
template <class T>
T opaque(T value)
{
    __asm__ __volatile__("" : "+r"(value) : : "memory");
    return value;
}

inline bool is_aligned(const void *address, std::size_t alignment)
{
    return reinterpret_cast<std::uintptr_t>(opaque(address)) % alignment == 0;
}

inline std::size_t live_bytes()
{
    mtpool_stats stats;
    mtpool_get_stats(&stats);
    return stats.live_bytes;
}

#endif
