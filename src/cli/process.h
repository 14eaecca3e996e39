/* What a record says of its process as a whole: how it ended, and which memory was its own.
 * For one thread.
 */
#ifndef FL_CLI_PROCESS_H
#define FL_CLI_PROCESS_H

#include "record/reader.h"

enum fl_fate {
    FL_FATE_EXITED,
    FL_FATE_KILLED, /* or aborted; or it runs on another host, which cannot be told from here */
    FL_FATE_RUNNING,
    FL_FATE_UNKNOWN, /* the record stops early, for want of disk space */
    FL_FATE_COUNT,
};

enum fl_fate fl_fate_of(const struct fl_record *record);
const char *fl_fate_name(enum fl_fate fate);

/* True for the kinds that FL_KIND_TOTAL sums. The others are addresses, or another's memory. */
bool fl_kind_is_own(unsigned kind);
bool fl_range_is_own(const struct fl_range *range);

#endif
