#include "cli/run/gate.h"

#include "base/options.h"
#include "cli/command.h"
#include "record/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_LISTED 10

static struct {
    char *path;
    char *outer; /* the variable of a run around this one, or NULL */
    int error_status;

    bool was_read;
    struct entry {
        char *event, *program, *record;
    } * entries;
    size_t count, problems, gaps;
} gate;

void fl_gate_open(int error_status)
{
    char *value;

    gate.path = fl_temporary("faultline-run", false);
    gate.error_status = error_status;
    gate.outer = getenv(FL_GATE_VARIABLE);
    value = fl_format("%d:%s", error_status, gate.path);
    fl_setenv(FL_GATE_VARIABLE, value);
    free(value);
}

static bool read_field(FILE *file, char **field)
{
    return getdelim(field, &(size_t){0}, '\0', file) > 0;
}

/* Once the program has ended. */
static void read_entries(void)
{
    FILE *file = gate.was_read ? NULL : fopen(gate.path, "re");
    struct entry entry = {0};

    if (!file && !gate.was_read) {
        fl_say("cannot read %s: %s", gate.path, strerror(errno));
        gate.gaps++;
    }
    gate.was_read = true;
    if (!file)
        return;
    while (read_field(file, &entry.event) && read_field(file, &entry.program) &&
           read_field(file, &entry.record)) {
        gate.problems += *entry.event == FL_GATE_PROBLEM;
        gate.gaps += *entry.event == FL_GATE_GAP;
        gate.entries = fl_grow(gate.entries, gate.count, sizeof entry);
        gate.entries[gate.count++] = entry;
        entry = (struct entry){0};
    }
    free(entry.event);
    free(entry.program);
    free(entry.record);
    fclose(file);
    unlink(gate.path);
}

char *fl_gate_next_record(size_t *position)
{
    read_entries();
    while (*position < gate.count) {
        const struct entry *entry = &gate.entries[(*position)++];

        if (*entry->event == FL_GATE_START && *entry->record)
            return entry->record;
    }
    return NULL;
}

bool fl_gate_is_clean(void)
{
    read_entries();
    return !gate.problems && !gate.gaps;
}

/* Only its parent learns which signal ended a process. */
static void note_signal(const char *path, int number)
{
    struct fl_end end = {.time = fl_now(), .signal = (uint32_t)number};
    int fd = chmod(path, 0600) == 0 ? open(path, O_WRONLY | O_CLOEXEC) : -1;

    if (fd < 0)
        return;
    if (pwrite(fd, &end, sizeof end,
               sizeof(struct fl_header) + offsetof(struct fl_header_tail, end)) < 0)
        fl_say("cannot note the signal in %s: %s", path, strerror(errno));
    close(fd);
}

/* A runner between the two runs may ignore this one's status. */
static void pass_outwards(const struct entry *entry)
{
    const char *path = gate.outer ? strchr(gate.outer, ':') : NULL;
    int fd = path ? open(path + 1, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW) : -1;

    if (fd < 0)
        return;
    dprintf(fd, "%s%c%s%c%s%c", entry->event, 0, entry->program, 0, entry->record, 0);
    close(fd);
}

/* Runners hide the output of a test that passed, so this says where its report is. */
static void list(const struct entry *entry, const char *what, long pid)
{
    fl_say("pid %ld (%s):%s%s%s", pid, entry->program, what,
           *entry->record ? "; see: faultline report " : "", entry->record);
}

int fl_gate_close(pid_t program, int status)
{
    const char *record = NULL;
    size_t listed = 0;

    read_entries();
    for (const struct entry *entry = gate.entries; entry < gate.entries + gate.count; entry++) {
        char type = *entry->event, *what;
        long pid = strtol(entry->event + !!type, &what, 10);

        if (type == FL_GATE_START) {
            record = pid == program ? entry->record : record;
            continue;
        }
        pass_outwards(entry);
        if (!status && gate.error_status && listed++ < MAX_LISTED)
            list(entry, what, pid);
    }
    if (record && WIFSIGNALED(status))
        note_signal(record, WTERMSIG(status));
    if (status || !gate.error_status || fl_gate_is_clean())
        return status;
    if (gate.problems)
        fl_say("exiting with %d, since the run had %zu %s", gate.error_status, gate.problems,
               gate.problems == 1 ? "fault or finding" : "faults or findings");
    else
        fl_say("exiting with 2, since a fault or a finding may have gone unnoticed");
    return W_EXITCODE(gate.problems ? gate.error_status : FL_EXIT_TROUBLE, 0);
}
