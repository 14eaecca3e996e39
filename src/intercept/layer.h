/* The layer's life in a process: from the first GPU call to exit. */
#ifndef FL_INTERCEPT_LAYER_H
#define FL_INTERCEPT_LAYER_H

#include "base/util.h"

/* For fl_process_start. Before it, the layer opens no file and prints nothing. */
bool fl_layer_start(void);

#endif
