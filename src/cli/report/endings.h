/* How each process of a job ended, and which went first. For one thread. */
#ifndef FL_CLI_REPORT_ENDINGS_H
#define FL_CLI_REPORT_ENDINGS_H

#include "cli/process.h"
#include "cli/ranks.h"
#include "cli/runs.h"
#include "diagnose/diagnosis.h"

/* Times are in nanoseconds since 1970, by the clock of the process's host. */
struct fl_ending {
    struct fl_member process;
    enum fl_fate fate;
    int status;         /* that it asked to exit with, or -1 */
    int signal;         /* that is known to have ended it, or 0 */
    bool faulted;       /* on the GPU */
    uint64_t failed_at; /* of its first fault, or else of a bad end; 0 if none is known */
    uint64_t last_seen;

    /* Of its first fault. The caller fills these in, and frees the second. */
    struct fl_cause cause;
    char *operator_name; /* PyTorch's, or NULL */
};

struct fl_ending fl_ending_of(const struct fl_record *record);

/* "exited with status 3" */
void fl_ending_text(struct fl_text *text, const struct fl_ending *ending);

/* Of the latest job. Either is NULL if there is none, or its one process had no fault. */
struct fl_firsts {
    uint64_t began;
    const struct fl_ending *failed; /* the first whose time is known */
    const struct fl_ending *silent; /* of those killed at an unknown time, if it may be earlier */
};

/* `endings` has one for each member of `runs`. */
struct fl_firsts fl_endings_first(const struct fl_ending *endings, const struct fl_run_list *runs);

#endif
