/* A libFuzzer target for the parser and the reading of the environment: `make fuzz`. An input is a
 * list of variables, one to a line, without their MTPOOL_. */
#include "../../lib/base/settings.h"
#include "../../lib/base/parse.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_VARIABLES = 8, LONGEST = 512 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever is accepted means the same in upper case and quotes, and is what strtold reads, times a
 * power of 1024. */
static void check_value(const char *text)
{
    size_t value = 0, again = 0;
    char dressed[LONGEST + 8];
    snprintf(dressed, sizeof dressed, " '%s'\r", text);
    for (char *c = dressed; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    bool accepted = mtp_parse_bytes(text, &value);
    assert(mtp_parse_bytes(dressed, &again) == accepted && again == value);
    assert(!mtp_parse_count(text, &again) || (accepted && again == value));
    if (!accepted)
        return;

    char *rest;
    long double number = strtold(text + strcspn(text, ".0123456789"), &rest);
    rest += strspn(rest, " \t\n\v\f\r");
    for (const char *units = "kmgt"; *rest && strchr(units, tolower(*rest)); units++)
        number *= 1024;
    assert(number - (long double)value < 2 && (long double)value - number < 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char text[LONGEST] = "", *environment[MOST_VARIABLES + 1] = {nullptr}, *rest = text;
    memcpy(text, data, size < sizeof text ? size : sizeof text - 1);
    check_value(text);

    for (size_t i = 0; i < MOST_VARIABLES && rest; i++)
        if (asprintf(&environment[i], "MTPOOL_%s", strsep(&rest, "\n")) < 0)
            abort();
    mtp_settings_read(environment);
    for (size_t option = 0; option < OPTIONS; option++)
        assert(mtp_settings_accept((mtpool_option)option, setting((mtpool_option)option)) ||
               (option == MTPOOL_OPT_SHARDS && setting(MTPOOL_OPT_SHARDS) == AUTO_SHARDS));
    for (char **variable = environment; *variable; variable++)
        free(*variable);
    return 0;
}
