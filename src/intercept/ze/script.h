/* What a regular command list holds: its work, and the events that order it. The host may wait for
 * an event in the middle of a list, so the work is cut at each event into parts, and each part is
 * a graph to the tracker. One thread at a time may change a script.
 */
#ifndef FL_INTERCEPT_ZE_SCRIPT_H
#define FL_INTERCEPT_ZE_SCRIPT_H

#include "track/op.h"
#include "track/task.h"

struct fl_ze_step {
    uint8_t type;   /* FL_WORK_LIST for a part; else as for fl_track_order */
    fl_ref name;    /* of a part's last kernel */
    uint64_t event; /* which a part signals, if it is not 0 */
    uint64_t graph; /* of a part */
    uint64_t entry; /* a part's in the work ring, at its latest execution */
};

struct fl_ze_script {
    struct fl_ze_step *steps;
    size_t count, parts;
    size_t work_end; /* the number of steps up to and with the last part */
    bool executed;
    bool lacks_events; /* so it may be in more order than its steps say */
};

/* `event` is one that stands for this task alone, or 0. */
void fl_ze_script_add(struct fl_op *op, struct fl_ze_script *script, const struct fl_task *task,
                      uint64_t event);
void fl_ze_script_order(struct fl_ze_script *script, enum fl_work_type type, uint64_t event);

void fl_ze_script_copy(struct fl_ze_script *copy, const struct fl_ze_script *original);
void fl_ze_script_clear(struct fl_ze_script *script);

/* The driver has changed its work, or its events, in ways that the layer does not follow. */
void fl_ze_script_doubt_work(struct fl_ze_script *script);
void fl_ze_script_doubt_events(struct fl_ze_script *script);

#endif
