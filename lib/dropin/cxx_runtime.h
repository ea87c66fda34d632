/* The C++ runtime's own operators, which the drop-in hides from the program. */
#ifndef MTP_DROPIN_CXX_RUNTIME_H
#define MTP_DROPIN_CXX_RUNTIME_H

typedef void mtp_function(void);

/* The runtime's definition of a mangled name. Aborts if no runtime has one. Does not allocate. */
mtp_function *mtp_cxx_runtime_function(const char *name);

#endif
