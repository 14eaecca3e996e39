/* Calls a driver in the probe's child, which links no vendor's library. A failure ends the
 * child with an enum fl_outcome, and the last line of its output says why. For one thread.
 */
#ifndef FL_CLI_DOCTOR_CALLS_H
#define FL_CLI_DOCTOR_CALLS_H

#include "cli/doctor/probe.h"

/* Two levels, since cuda.h renames functions with macros. */
#define FL_QUOTED(name) #name
#define FL_PROBE_TRY(name, ...) \
    ((int)((__typeof__(&name))fl_probe_find(FL_QUOTED(name)))(__VA_ARGS__))
#define FL_PROBE_CALL(name, ...) fl_probe_check(FL_QUOTED(name), FL_PROBE_TRY(name, __VA_ARGS__))

void fl_probe_open(enum faultline_platform platform, const char *library);
void *fl_probe_find(const char *name);
void fl_probe_check(const char *name, int result);

/* Tells the parent, at once, since the driver may end the process at any later call. */
void fl_probe_send(const struct fl_probe_facts *facts);

_Noreturn void fl_probe_no_gpu(void);
_Noreturn void fl_probe_give_up(enum fl_outcome outcome, const char *format, ...) FL_PRINTF(2, 3);

#endif
