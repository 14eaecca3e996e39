/* The file of the layer's own core dump. The driver is told a name that cannot be created. When it
 * opens that name after a kernel's bad access, it gets a file in memory, which has a fixed size and
 * no name, and so cannot outlive the process. Any other dump is given up. All are thread-safe.
 */
#ifndef FL_INTERCEPT_CUDA_DUMP_FILE_H
#define FL_INTERCEPT_CUDA_DUMP_FILE_H

#include "base/text.h"

#define FL_DUMP_NAME "/proc/faultline/no-dump"

/* At a dump's first sign, since only then has libcuda loaded the library that writes it. */
void fl_dump_file_watch(void);

/* At a kernel's bad access. An assertion's dump would tell nothing that its text does not. */
void fl_dump_file_allow(void);

/* Moves the dump into an empty text. Returns NULL, or else why there is none. */
const char *fl_dump_file_take(struct fl_text *dump);

#endif
