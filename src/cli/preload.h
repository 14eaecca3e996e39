/* Finds the layer that belongs to this command, and puts it in the environment of what it starts.
 * For one thread.
 */
#ifndef FL_CLI_PRELOAD_H
#define FL_CLI_PRELOAD_H

#include "base/text.h"

/* The layer's absolute path, for the caller to free. If it is missing, says why and gives NULL. */
char *fl_layer_find(struct fl_text *why);

/* Adds the layer to LD_PRELOAD. If the loader cannot take its path, says why and returns false. */
bool fl_layer_preload(const char *layer, struct fl_text *why);

#endif
