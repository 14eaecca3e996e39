/* Tells `faultline run --error-exitcode` what this process has met, through a file that all
 * processes of its run append to. Records will not do, since a process may keep none. All but
 * fl_gate_start() are thread-safe, and safe in a signal handler.
 */
#ifndef FL_ANNOUNCE_GATE_H
#define FL_ANNOUNCE_GATE_H

void fl_gate_start(void);

/* A fault, or a finding that is certain and not suppressed. */
void fl_gate_problem(const char *what);

/* A reason why a problem may have gone unnoticed. */
void fl_gate_gap(const char *why);

/* The status to exit with: a process that cannot reach the file must fail by itself. */
int fl_gate_exit(int status);

#endif
