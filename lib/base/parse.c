#include "parse.h"

#include <stdckdint.h>
#include <stdint.h>
#include <string.h>

/* What is left to read. */
struct text {
    const char *at, *end;
};

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static void skip_blanks(struct text *text)
{
    while (text->at < text->end && is_blank(*text->at))
        text->at++;
}

static struct text unwrap(const char *string)
{
    struct text text = {string, string + strlen(string)};
    for (;; text.at++, text.end--) {
        skip_blanks(&text);
        while (text.at < text.end && is_blank(text.end[-1]))
            text.end--;
        if (text.end - text.at < 2 || *text.at != text.end[-1] || !strchr("'\"", *text.at))
            return text;
    }
}

static bool take_word(struct text *text, const char *word)
{
    const char *at = text->at;
    for (; *word; word++, at++)
        if (at == text->end || lower(*at) != lower(*word))
            return false;
    text->at = at;
    return true;
}

static struct text take_digits(struct text *text)
{
    const char *start = text->at;
    while (text->at < text->end && *text->at >= '0' && *text->at <= '9')
        text->at++;
    return (struct text){start, text->at};
}

static uint64_t take_multiple(struct text *text)
{
    static const char *const multiples[] = {"k", "m", "g", "t"};
    uint64_t unit = 1;
    for (unsigned i = 0; i < sizeof multiples / sizeof *multiples && unit == 1; i++)
        if (take_word(text, multiples[i]))
            unit <<= 10 * (i + 1);
    if (unit > 1)
        take_word(text, "i");
    return unit;
}

static uint64_t take_unit_of_bytes(struct text *text)
{
    uint64_t unit = take_multiple(text);
    if (!take_word(text, "bytes"))
        take_word(text, "b");
    return unit;
}

static uint64_t take_unit_of_time(struct text *text)
{
    if (take_word(text, "min") || take_word(text, "m"))
        return 60;
    if (take_word(text, "h"))
        return 3600;
    if (!take_word(text, "seconds") && !take_word(text, "sec"))
        take_word(text, "s");
    return 1;
}

static bool parse_number(const char *string, uint64_t (*take_unit)(struct text *), size_t *value)
{
    struct text text = unwrap(string);
    take_word(&text, "+");
    struct text whole = take_digits(&text);
    struct text fraction =
        take_word(&text, ".") ? take_digits(&text) : (struct text){nullptr, nullptr};
    skip_blanks(&text);
    uint64_t unit = take_unit(&text);
    bool has_fraction = fraction.at != fraction.end;
    /* Without a unit, 1.000 could be one or a thousand. */
    if (text.at != text.end || (has_fraction ? unit == 1 : whole.at == whole.end))
        return false;

    size_t number = 0;
    for (; whole.at != whole.end; whole.at++)
        if (ckd_mul(&number, number, 10) || ckd_add(&number, number, *whole.at - '0'))
            return false;
    uint64_t part = 0;
    while (fraction.end != fraction.at)
        part = (part + (uint64_t)(*--fraction.end - '0') * unit) / 10;
    if (ckd_mul(&number, number, unit) || ckd_add(&number, number, part))
        return false;
    *value = number;
    return true;
}

bool mtp_parse_is_empty(const char *text)
{
    return mtp_parse_is_word(text, "");
}

bool mtp_parse_is_word(const char *text, const char *word)
{
    struct text rest = unwrap(text);
    return take_word(&rest, word) && rest.at == rest.end;
}

const char *mtp_parse_after(const char *text, const char *prefix)
{
    struct text rest = {text, text + strnlen(text, strlen(prefix))};
    return take_word(&rest, prefix) ? rest.at : nullptr;
}

const char *mtp_parse_unwrap(const char *text, size_t *length)
{
    struct text value = unwrap(text);
    *length = (size_t)(value.end - value.at);
    return value.at;
}

bool mtp_parse_count(const char *text, size_t *value)
{
    return parse_number(text, take_multiple, value);
}

bool mtp_parse_bytes(const char *text, size_t *value)
{
    return parse_number(text, take_unit_of_bytes, value);
}

bool mtp_parse_seconds(const char *text, size_t *value)
{
    return parse_number(text, take_unit_of_time, value);
}

bool mtp_parse_switch(const char *text, size_t *value)
{
    static const char *const words[] = {"0", "1", "off", "on", "false", "true", "no", "yes"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (mtp_parse_is_word(text, words[i])) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}
