/* What a core dump tells of a fault: the layer's own, or one that the program or its user has set
 * up. The command reads it. The caller holds FL_LOCK_REPORT.
 */
#ifndef FL_INTERCEPT_CUDA_DUMP_H
#define FL_INTERCEPT_CUDA_DUMP_H

#include "announce/scene.h"
#include "intercept/cuda/context_state.h"

/* False if there is no dump, or with a warning if it does not tell. The launch points into `text`,
 * which the caller frees; its kernel is NULL unless a warp had stopped.
 */
bool fl_cuda_dump_clue(const struct fl_cuda_context *context, const struct fl_sm_errors *errors,
                       struct fl_text *text, struct fl_clue *clue,
                       struct fl_faulted_launch *launch);

#endif
