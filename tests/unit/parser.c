/* lib/base/parse.c is compiled into the suite, since the library hides it. */
#include "../../lib/base/parse.h"
#include "unit.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define PICK(random, ...)                                                                          \
    LIST(__VA_ARGS__)[random_below(random, sizeof LIST(__VA_ARGS__) / sizeof(char *) - 1)]

enum { UNTOUCHED = 12345, TRIALS = 20000 };

/* Dresses a value as a shell script, a Windows editor or a careless hand would. */
static const char *dressed(uint64_t *random, const char *value)
{
    static char text[128];
    const char *quote = PICK(random, "", "", "'", "\""), *before = PICK(random, "", " ", "\t ");
    snprintf(text, sizeof text, "%s%s%s%s%s", before, quote, value, quote,
             PICK(random, "", " ", "\r", " \r\n"));
    for (char *c = text; *c; c++)
        if (random_below(random, 2))
            *c = (char)toupper(*c);
    return text;
}

TEST(parser, reads_back_any_size_in_any_spelling)
{
    uint64_t random = 1;
    for (int i = 0; i < TRIALS; i++) {
        size_t power = 1 + random_below(&random, 3), whole = random_below(&random, 5000);
        uint64_t thousandths = random_below(&random, 1000), unit = (uint64_t)1 << 10 * power;
        char value[64];
        const char *gap = PICK(&random, "", " ");
        snprintf(value, sizeof value, "%zu.%03" PRIu64 "%s%c%s", whole, thousandths, gap,
                 " kmg"[power], PICK(&random, "", "b", "i", "ib"));
        uint64_t expected = (whole * 1000 + thousandths) * unit / 1000;
        const char *text = dressed(&random, value);
        size_t parsed = UNTOUCHED;
        cr_assert_eq(mtp_parse_bytes(text, &parsed), expected <= SIZE_MAX, "[%s]", text);
        cr_assert(parsed == (expected <= SIZE_MAX ? expected : UNTOUCHED), "[%s]", text);
    }
}

TEST(parser, reads_back_any_count)
{
    uint64_t random = 2;
    for (int i = 0; i < TRIALS; i++) {
        size_t count = (size_t)random_next(&random), parsed = 0;
        count >>= random_below(&random, 8 * sizeof count);
        char value[64];
        snprintf(value, sizeof value, "%zu", count);
        cr_assert(mtp_parse_count(dressed(&random, value), &parsed) && parsed == count, "%s",
                  value);
    }
}

TEST(parser, reads_back_any_switch)
{
    uint64_t random = 3;
    for (int i = 0; i < TRIALS; i++) {
        size_t on = 0, off = 1;
        cr_assert(mtp_parse_switch(dressed(&random, PICK(&random, "1", "on", "true", "yes")), &on));
        cr_assert(
            mtp_parse_switch(dressed(&random, PICK(&random, "0", "off", "false", "no")), &off));
        cr_assert(on == 1 && off == 0);
    }
}

static void assert_rejected(const char *text)
{
    size_t value = UNTOUCHED;
    cr_assert_not(mtp_parse_bytes(text, &value) || mtp_parse_count(text, &value) ||
                      mtp_parse_switch(text, &value),
                  "[%s] gave %zu", text, value);
    assert_size(value, UNTOUCHED);
}

TEST(parser, rejects_a_stray_character_anywhere)
{
    uint64_t random = 4;
    for (int i = 0; i < TRIALS; i++) {
        const char *good = PICK(&random, "64", "1.5G", "512 MiB", "on", "false");
        const char *stray = PICK(&random, "-", ",", "_", "x", "=", "'", "\"", "\xc2\xa0", "\x7f");
        int cut = (int)random_below(&random, strlen(good) + 1);
        char value[64];
        snprintf(value, sizeof value, "%.*s%s%s", cut, good, stray, good + cut);
        assert_rejected(dressed(&random, value));
    }
}

TEST(parser, rejects_what_is_ambiguous_or_too_large)
{
    for (const char *const *text = LIST("", "k", ".", ".k", "1.5", "1 2", "1kk", "1e3", "0x10",
                                        "1.2.3k", "'1\"", "o", "onn", "18446744073709551616",
                                        "184467440737095516150", "16777216T", "17179869184.1G");
         *text; text++)
        assert_rejected(*text);
}
