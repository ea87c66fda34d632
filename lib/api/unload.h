/* A copy of the library in a plugin leaves nothing behind when that is unloaded. */
#ifndef MTP_UNLOAD_H
#define MTP_UNLOAD_H

/* For the destructor, which cannot tell dlclose from exit. So the library goes on working. */
void mtp_unload_give_back(void);

#endif
