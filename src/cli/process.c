#include "cli/process.h"

#include <string.h>
#include <sys/utsname.h>

static bool is_local(const struct fl_record *record)
{
    static struct utsname self;

    if (!*self.nodename)
        uname(&self);
    return strcmp(self.nodename, fl_record_name(record, record->header->host)) == 0;
}

enum fl_fate fl_fate_of(const struct fl_record *record)
{
    if (record->header->gaps & FL_GAP_DISK)
        return FL_FATE_UNKNOWN;
    if (record->header->ended)
        return FL_FATE_EXITED;
    return is_local(record) && fl_record_in_use(record->path) ? FL_FATE_RUNNING : FL_FATE_KILLED;
}

const char *fl_fate_name(enum fl_fate fate)
{
    static const char *const names[FL_FATE_COUNT] = {"exited", "killed", "running", "unknown"};

    return names[fate];
}
