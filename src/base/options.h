/* The one table of options, which yields the layer's variables, the command's flags and the help.
 * Parsing changes nothing but its arguments, and allocates nothing.
 */
#ifndef FL_BASE_OPTIONS_H
#define FL_BASE_OPTIONS_H

#include "base/text.h"

#define FL_OPTION_PREFIX "FAULTLINE_"
#define FL_RUN_VARIABLE "faultline_run" /* no option: how `faultline run` marks its processes */
#define FL_OPTION_MAX 4096              /* bytes of one value, its terminator included */
#define FL_STDOUT "-"                   /* in a path's place */
#define FL_MAX_STACK_DEPTH 128

/* No option either: STATUS:FILE, from `faultline run --error-exitcode`. An entry of that file is
 * three terminated fields: one of these letters with a pid and words, the program, and its record.
 */
#define FL_GATE_VARIABLE "faultline_gate"

enum fl_gate_entry {
    FL_GATE_START = 'S',
    FL_GATE_PROBLEM = 'P',
    FL_GATE_GAP = 'G',
};

/* Each enumeration follows the order of its option's choices. */
enum fl_level {
    FL_LOG_OFF,
    FL_LOG_ERROR,
    FL_LOG_WARN,
    FL_LOG_INFO,
    FL_LOG_TRACE
};
enum fl_log_format {
    FL_FORMAT_TEXT,
    FL_FORMAT_JSON
};
enum fl_residency_mode {
    FL_RESIDENCY_OFF,
    FL_RESIDENCY_HOST,
    FL_RESIDENCY_ALL
};
enum fl_double_map_mode {
    FL_DOUBLE_MAP_ERROR,
    FL_DOUBLE_MAP_REPORT
};
enum fl_collision_mode {
    FL_COLLISION_RETRY,
    FL_COLLISION_REPORT
};
enum fl_guard_side {
    FL_GUARD_END,
    FL_GUARD_START
};

struct fl_options {
    uint64_t enable, deep, log, log_format;
    uint64_t residency, double_map, collision;
    uint64_t history, stack_depth, python, fault_address, exact;
    uint64_t races, host_races, launches, blocks, tensors, leaks;
    uint64_t guard, guard_pools, guard_side, guard_align, guard_min, guard_max, guard_sample;
    uint64_t guard_budget, guard_share, guard_quarantine, guard_unmap;
    char log_file[FL_OPTION_MAX], dir[FL_OPTION_MAX], ranks[FL_OPTION_MAX]; /* "" if unset */
    char suppressions[FL_OPTION_MAX];
};

enum fl_option_type {
    FL_OPTION_SWITCH,
    FL_OPTION_CHOICE,
    FL_OPTION_NUMBER,
    FL_OPTION_SIZE,
    FL_OPTION_ALIGNMENT,
    FL_OPTION_PATH,
    FL_OPTION_RANKS,
};

struct fl_option {
    const char *name; /* after FL_OPTION_PREFIX */
    enum fl_option_type type;
    size_t offset;        /* in struct fl_options */
    const char *fallback; /* the default, as one would type it */
    const char *help;
    const char *choices; /* separated by '|' */
    uint64_t min, max;
};

extern const struct fl_option fl_option_table[];
extern const size_t fl_option_count;

void fl_options_default(struct fl_options *options);

/* Reads a whole environment, with what FAULTLINE_DEEP implies. Bad values are passed over. */
void fl_options_load(struct fl_options *options, char *const *environment);

/* Finds the option for the first `length` bytes of a name without its prefix; NULL if none. */
const struct fl_option *fl_option_find(const char *name, size_t length);

/* Returns false, and changes nothing, if the value is bad. A blank value is the default. */
bool fl_option_set(struct fl_options *options, const struct fl_option *option, const char *value);

/* Appends what the option takes, such as "error or report". */
void fl_option_describe(struct fl_text *text, const struct fl_option *option);

/* Applies one NAME=value of the environment, and ignores it if the name is not ours.
 * For a bad value or an unknown name it returns false, and says why in `why` unless that is NULL.
 */
bool fl_options_apply(struct fl_options *options, const char *variable, struct fl_text *why);

/* 1 if a list like "0,8-15" or "all" holds the rank, 0 if it does not, -1 if it is malformed. */
int fl_ranks_hold(const char *list, int64_t rank);

#endif
