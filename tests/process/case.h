/* Cases that need a process of their own, and no Criterion, so that they also run under
 * ThreadSanitizer and on other targets.
 *
 *     PROGRAM --list    prints their names
 *     PROGRAM NAME      runs one: status 0 is a pass, 77 a skip, anything else a failure */
#ifndef TESTS_CASE_H
#define TESTS_CASE_H

#include "../support/common.h"

#ifdef __cplusplus
extern "C" {
#endif

struct test_case {
    const char *name;
    void (*run)();
    struct test_case *next;
};

void add_case(struct test_case *added);

#define CASE(group, title)                                                                         \
    static void group##_##title();                                                                 \
    __attribute__((constructor)) static void add_##group##_##title()                               \
    {                                                                                              \
        static struct test_case added = {#group "/" #title, group##_##title, nullptr};             \
        add_case(&added);                                                                          \
    }                                                                                              \
    static void group##_##title()

/* A failed check ends the process at once, from any thread or forked child. */
#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define CHECK_EQ(a, b) check_order(__FILE__, __LINE__, #a " == " #b, (a), (b), false)
#define CHECK_LE(a, b) check_order(__FILE__, __LINE__, #a " <= " #b, (a), (b), true)

[[noreturn]] void fail(const char *file, int line, const char *claim);
void check_order(const char *file, int line, const char *claim, size_t a, size_t b, bool or_less);

void skip_if(bool condition, const char *reason);

/* Whether this is qemu-user, whose own memory and threads would be measured with ours. */
bool is_emulated();
/* `count`, or a tenth of it where everything is ten times slower. */
size_t scaled(size_t count);

#ifdef __cplusplus
}
#endif

#endif
