/* The C++ runtime's own operators, which the drop-in hides from the program. */
#ifndef MTP_DROPIN_CXX_RUNTIME_H
#define MTP_DROPIN_CXX_RUNTIME_H

typedef void mtp_function();

struct runtime_function {
    const char *name;        /* mangled */
    mtp_function *preloaded; /* atomic */
};

/* At load: a later search is slow, and needs a lock that a forked child may find held. */
void mtp_cxx_runtime_preload(struct runtime_function *function);
/* The runtime's definition. Aborts if no runtime has one. Does not allocate. */
mtp_function *mtp_cxx_runtime_find(const struct runtime_function *function);

#endif
