#include "announce/gate.h"

#include "process/io.h"
#include "process/process.h"
#include "writer/writer.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static struct {
    char path[PATH_MAX];
    int status;
    bool write_failed; /* so a problem is missing from the file */
} gate FL_PER_PROCESS;

/* One write, so that entries do not interleave. */
static bool append(enum fl_gate_entry type, const char *what)
{
    struct fl_record record = fl_writer_view();
    char entry[PATH_MAX + 512];
    int size = snprintf(entry, sizeof entry, "%c%d %.40s%c%.200s%c%.*s%c", type, fl_self.pid, what,
                        0, fl_record_name(&record, record.header->command), 0, PATH_MAX,
                        record.path ?: "", 0);
    struct fl_quiet quiet;
    bool written;
    int fd;

    fl_quiet_begin(&quiet);
    fd = fl_open(gate.path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK);
    written = fd >= 0 && write(fd, entry, (size_t)size) == size;
    if (fd >= 0)
        close(fd);
    fl_quiet_end(&quiet);
    return written;
}

void fl_gate_start(void)
{
    char *value = secure_getenv(FL_GATE_VARIABLE), *path;

    gate.status = (int)strtol(value ?: "", &path, 10);
    if (*path != ':')
        return;
    snprintf(gate.path, sizeof gate.path, "%s", path + 1);
    append(FL_GATE_START, "");
}

void fl_gate_problem(const char *what)
{
    if (*gate.path && !append(FL_GATE_PROBLEM, what))
        FL_STORE(gate.write_failed, true);
}

void fl_gate_gap(const char *why)
{
    if (*gate.path)
        append(FL_GATE_GAP, why);
}

int fl_gate_exit(int status)
{
    static bool reported FL_PER_PROCESS;

    if (fl_writer_has_gaps() && !__atomic_exchange_n(&reported, true, __ATOMIC_RELAXED))
        fl_gate_gap("the layer ran out of memory");
    return !(status & 0xff) && FL_LOAD(gate.write_failed) ? gate.status : status;
}
