/* Prints stacks. Nothing here keeps state. */
#ifndef FL_RENDER_STACK_H
#define FL_RENDER_STACK_H

#include "diagnose/places.h"

/* "build_cache (train.py:41)" or "libfoo.so+0x1234", without a newline. */
void fl_place_text(struct fl_text *text, const struct fl_place *place);

/* A line for each place, with runs of runtime frames folded. */
void fl_stack_text(struct fl_text *text, const struct fl_source *source, fl_ref stack, int indent);

/* The same with only the user's own places, and the operation that they called. */
void fl_stack_compact(struct fl_text *text, const struct fl_source *source, fl_ref stack,
                      int indent);

/* After `lead`, the innermost two of the user's own places, on one line; nothing without a stack.
 * A model from an installed package may be the first.
 */
void fl_stack_brief(struct fl_text *text, const struct fl_source *source, const char *lead,
                    fl_ref stack);

/* The same with up to `depth` places, and only the user's. */
void fl_stack_chain(struct fl_text *text, const struct fl_source *source, const char *lead,
                    fl_ref stack, unsigned depth);

/* An array of {function, file, line, module, offset}, never folded. */
void fl_stack_json(struct fl_text *text, const char *key, const struct fl_source *source,
                   fl_ref stack);

#endif
