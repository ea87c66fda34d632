/* Formatted text, into a buffer or through one to a file, without allocating. */
#ifndef MTP_OUTPUT_H
#define MTP_OUTPUT_H

#include "../base/base.h"

/* No one call puts more than this. */
constexpr size_t LONGEST_PUT = 256;

struct output {
    char *buffer;
    size_t size;
    size_t length; /* with no file: of all that was put, whether it fitted or not */
    bool has_file;
    int fd;
    int error; /* the first errno value from the file */
};

/* The buffer must be an array. */
#define OUTPUT_TO_FILE(array, file)                                                                \
    ((struct output){.buffer = (array), .size = sizeof(array), .has_file = true, .fd = (file)})

__attribute__((format(printf, 2, 3))) void mtp_put(struct output *out, const char *format, ...);
/* Writes out what is in the buffer. Returns 0 or an errno value. */
int mtp_output_flush(struct output *out);

#endif
