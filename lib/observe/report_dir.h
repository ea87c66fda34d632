/* The way to MTPOOL_REPORT_DIR, for a daemon that may change its root, close what it did not open,
 * and give up its rights and its standard error. */
#ifndef MTP_REPORT_DIR_H
#define MTP_REPORT_DIR_H

#include "../base/base.h"

/* At load, while the process can still reach the directory by its name. */
void mtp_report_dir_hold();
void mtp_report_dir_let_go();
/* A descriptor for the caller to close; or -1, with errno. */
int mtp_report_dir_open();
/* Says once why a report could not be written, wherever it still can. */
void mtp_report_dir_complain(int error);

#endif
