/* The top of a fault's report: the kernel, its line and its launch, and the block that it is about.
 * Nothing here keeps state.
 */
#ifndef FL_RENDER_CULPRIT_H
#define FL_RENDER_CULPRIT_H

#include "diagnose/diagnosis.h"
#include "diagnose/places.h"

void fl_culprit_text(struct fl_text *text, const struct fl_source *source,
                     const struct fl_diagnosis *diagnosis);
void fl_fault_blocks_text(struct fl_text *text, const struct fl_source *source,
                          const struct fl_diagnosis *diagnosis);

/* The members from "kernel" to "earlier_blocks". */
void fl_culprit_json(struct fl_text *text, const struct fl_source *source,
                     const struct fl_diagnosis *diagnosis);

#endif
