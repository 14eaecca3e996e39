/* Prints the blocks of caching allocators. Nothing here keeps state. */
#ifndef FL_RENDER_BLOCK_H
#define FL_RENDER_BLOCK_H

#include "diagnose/places.h"
#include "record/items.h"

/* "a PyTorch block of 232 MiB at 0x7fa396000000" */
void fl_block_text(struct fl_text *text, const struct fl_source *source,
                   const struct fl_block *block);

/* ", allocated at" and the stack; then the same for its end, if it has ended. */
void fl_block_life_text(struct fl_text *text, const struct fl_source *source,
                        const struct fl_block *block);

/* The same on one line, without the newline. */
void fl_block_life_brief(struct fl_text *text, const struct fl_source *source,
                         const struct fl_block *block);

/* A fault's or a finding's "block"; null if the serial is 0. */
void fl_block_json(struct fl_text *text, const char *key, const struct fl_source *source,
                   const struct fl_block *block);

/* The block that a finding is about, or else its range, with its stacks. */
void fl_owner_text(struct fl_text *text, const struct fl_source *source,
                   const struct fl_finding *finding);

#endif
