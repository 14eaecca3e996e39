/* The command's end of announce/gate.h: a file to which each process of this run appends what it
 * has met. For one thread.
 */
#ifndef FL_CLI_RUN_GATE_H
#define FL_CLI_RUN_GATE_H

#include "base/util.h"

#include <sys/types.h>

/* Makes the file, and names it to the processes that start from now on. */
void fl_gate_open(int error_status);

/* The rest is for when the program has ended. This walks the run's records from a position of 0. */
char *fl_gate_next_record(size_t *position);

/* Whether no process has reported a problem or a gap. */
bool fl_gate_is_clean(void);

/* Takes the program's wait status, and returns the one for the command to end with. */
int fl_gate_close(pid_t program, int status);

#endif
