/* Prints launches: the one that faulted, and those that may have. Nothing here keeps state. */
#ifndef FL_RENDER_WORK_H
#define FL_RENDER_WORK_H

#include "diagnose/diagnosis.h"
#include "diagnose/places.h"

/* "kernel row_max", "a copy (cuMemcpyAsync)" or "a CUDA graph". */
void fl_work_text(struct fl_text *text, const struct fl_source *source, const struct fl_work *work);

/* The first of those, for a demangled name. */
void fl_kernel_text(struct fl_text *text, const char *name);

/* A suspect's work. A graph's node goes by the call that added it, and not by the replay. */
struct fl_work fl_own_work(const struct fl_suspect *suspect);

/* Where it was launched, or captured and replayed, with whole stacks. */
void fl_launch_text(struct fl_text *text, const struct fl_source *source, const char *lead,
                    const struct fl_suspect *launch);

/* One line for each, from the one at `first` on, under a heading. `order` follows the
 * heading if there are several, and may be NULL. */
void fl_suspects_text(struct fl_text *text, const struct fl_source *source, const char *heading,
                      const char *order, const struct fl_suspects *suspects, size_t first);

/* An array of three, or null if they are not known. */
void fl_sizes_json(struct fl_text *text, const char *key, const uint32_t sizes[static 3],
                   bool known);

/* The members "function", "file" and "line". */
void fl_code_json(struct fl_text *text, const struct fl_code *code);

/* A fault's or a finding's "kernel", or one of its "suspects". `code` may be NULL. */
void fl_launch_json(struct fl_text *text, const char *key, const struct fl_source *source,
                    const struct fl_suspect *launch, const struct fl_code *code,
                    enum fl_known_by known_by, bool certain);

/* The same into an open object. */
void fl_launch_members(struct fl_text *text, const struct fl_source *source,
                       const struct fl_suspect *launch, const struct fl_code *code,
                       enum fl_known_by known_by, bool certain);

#endif
