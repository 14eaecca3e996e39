/* The doctor's checks. Each prints a line or two, and for a "no" also what to do about it.
 * Start from all zeros. For one thread.
 */
#ifndef FL_CLI_DOCTOR_CHECKS_H
#define FL_CLI_DOCTOR_CHECKS_H

#include "base/options.h"
#include "cli/doctor/probe.h"

struct fl_doctor {
    struct fl_options options;
    struct fl_text fact; /* of the line to come */
    bool failed;         /* something got a "no" */
};

enum fl_mark {
    FL_MARK_YES,
    FL_MARK_NONE, /* no fault of this machine, such as the other vendor's driver */
    FL_MARK_WARN,
    FL_MARK_NO,
};

/* Prints the fact, and clears it. `advice` may be NULL. */
void fl_doctor_say(struct fl_doctor *doctor, const char *topic, enum fl_mark mark,
                   const char *advice);

/* This one comes first, since it reads the options. */
void fl_check_settings(struct fl_doctor *doctor);
void fl_check_folder(struct fl_doctor *doctor);

/* Returns the probe's allocation if the layer saw it, and else a range whose serial is 0. */
struct fl_range fl_check_driver(struct fl_doctor *doctor, enum faultline_platform platform,
                                const struct fl_probe *probe);
void fl_check_stack(struct fl_doctor *doctor, const struct fl_record *record, fl_ref stack);

#endif
