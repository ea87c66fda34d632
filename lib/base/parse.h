/* Values as people type them: in any letter case, with blanks or quotes around them. No call
 * allocates or consults the locale, and one that returns false leaves *value alone. */
#ifndef MTP_PARSE_H
#define MTP_PARSE_H

#include <stddef.h>

bool mtp_parse_is_empty(const char *text);
bool mtp_parse_is_word(const char *text, const char *word);
/* What follows `prefix` at the very start of `text`, in any letter case; or NULL. */
const char *mtp_parse_after(const char *text, const char *prefix);

/* Where the value starts, and how long it is, without what is around it. */
const char *mtp_parse_unwrap(const char *text, size_t *length);

/* 200, 2k */
bool mtp_parse_count(const char *text, size_t *value);
/* 200, 200B, 64k, 64KB, 64 KiB, 512Mi, 1.5G: all powers of 1024 */
bool mtp_parse_bytes(const char *text, size_t *value);
/* 90, 90s, 5m, 5 min, 1h */
bool mtp_parse_seconds(const char *text, size_t *value);
/* 1 or 0, on or off, true or false, yes or no */
bool mtp_parse_switch(const char *text, size_t *value);

#endif
