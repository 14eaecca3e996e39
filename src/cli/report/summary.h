/* What a job's records add up to. It grows with the distinct call sites and by a few bytes for each
 * process, never with the records' size. Start from all zeros. For one thread.
 */
#ifndef FL_CLI_REPORT_SUMMARY_H
#define FL_CLI_REPORT_SUMMARY_H

#include "base/options.h"
#include "cli/process.h"
#include "cli/ranks.h"
#include "cli/report/endings.h"
#include "cli/runs.h"
#include "cli/sites.h"
#include "diagnose/suppressions.h"
#include "record/coverage.h"

/* Some of the processes, as intervals of their indexes: ranks mostly do the same, so there are few.
 */
struct fl_party {
    struct fl_index_interval {
        size_t first, last;
    } * intervals;
    size_t interval_count;
    size_t count; /* of processes */
};

enum fl_topic {
    FL_TOPIC_FAULTS,
    FL_TOPIC_FINDINGS,
    FL_TOPIC_OUT_OF_MEMORY,
    FL_TOPIC_STALLS,      /* of processes that are running, or were killed */
    FL_TOPIC_MEMORY,      /* by device and kind */
    FL_TOPIC_PEAKS,       /* by device; the example is the highest */
    FL_TOPIC_NEVER_FREED, /* by call site and kind */
    FL_TOPIC_LIVE_BLOCKS, /* likewise, by call site and allocator */
    FL_TOPIC_ENDINGS,
    FL_TOPIC_COUNT,
};

/* Things of one topic that are alike in all processes. */
struct fl_group {
    struct fl_party party;
    uint64_t count; /* of faults, calls, allocations or ranges */
    size_t order;   /* of its first appearance */
    char *example;  /* the first of them, as text or as a JSON object */

    /* For memory, and for what was never freed. */
    uint8_t platform, kind;
    int16_t device;
    uint64_t bytes;        /* at the end, in all processes */
    uint64_t peak_bytes;   /* the most in any one */
    struct fl_member peak; /* that process */
    uint64_t exited_bytes; /* the part of `bytes` in processes that exited */
    uint64_t pooled_bytes; /* the part in which allocators reported blocks */
};

struct fl_groups {
    struct fl_group *items;
    size_t count;
    struct fl_table index;
};

struct fl_summary {
    bool json; /* the form of the examples */
    struct fl_sites sites;

    struct fl_member *processes;
    struct fl_ending *endings; /* of each */
    size_t process_count, host_count;
    struct fl_run_list runs;       /* of those processes, in the same order */
    struct fl_run_list candidates; /* if only the latest run was wanted, all that there were */
    struct fl_table hosts;
    struct fl_party fates[FL_FATE_COUNT];
    struct fl_groups topics[FL_TOPIC_COUNT];

    struct fl_party incomplete; /* whose records may lack a fault or a finding */
    bool has_certain_finding;
    struct fl_suppressions suppressions;
    uint64_t suppressed; /* occurrences, by those or by the processes' own */

    struct fl_party short_of_memory, dropping;
    uint64_t dropped;

    struct fl_party residency_modes[FL_RESIDENCY_ALL + 1]; /* of those that use Level Zero */
    uint64_t residency_calls, residency_failures, residency_time;

    struct fl_party guarding;
    struct fl_coverage coverage;
};

void fl_summary_add(struct fl_summary *summary, const struct fl_record *record);

/* Puts what matters most first. Nothing may be added after this. */
void fl_summary_sort(struct fl_summary *summary);
void fl_summary_free(struct fl_summary *summary);

/* The caller frees the set. */
struct fl_ranks fl_party_ranks(const struct fl_summary *summary, const struct fl_party *party);

/* The latest run that any of them is in. */
const struct fl_run_info *fl_party_run(const struct fl_summary *summary,
                                       const struct fl_party *party);

/* These print to stdout. Text shows at most `limit` groups of each topic but memory. */
void fl_summary_text(const struct fl_summary *summary, size_t limit);
void fl_summary_json(const struct fl_summary *summary);

#endif
