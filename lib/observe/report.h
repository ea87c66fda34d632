/* Reports, to a descriptor or as files in MTPOOL_REPORT_DIR. Both calls keep errno. */
#ifndef MTP_REPORT_H
#define MTP_REPORT_H

/* Returns 0 or an errno value. */
int mtp_report_profile(int fd);
/* Writes whatever the settings ask for, at exit or on the background thread. Returns 0, or the
 * errno value of a file that could not be written. */
int mtp_report_all();

#endif
