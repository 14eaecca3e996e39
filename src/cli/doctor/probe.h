/* A probe is a child of this command that uses one vendor's driver under the layer.
 * It is a child because a driver may hang or crash. For one thread.
 */
#ifndef FL_CLI_DOCTOR_PROBE_H
#define FL_CLI_DOCTOR_PROBE_H

#include "record/items.h"

#define FL_PROBE_SIZE UINT64_C(12288) /* of its allocation */

/* The child's exit status; the values are apart from those that a driver might exit with. */
enum fl_outcome {
    FL_PROBE_ALLOCATED = 0,
    FL_PROBE_NO_LAYER = 80,
    FL_PROBE_ABSENT,    /* no driver, or no device */
    FL_PROBE_NOT_BUILT, /* a driver, for which the layer has no hooks */
    FL_PROBE_FAILED,    /* a call failed; or the child crashed or hung */
};

/* What the child finds out, and writes to this descriptor. */
#define FL_PROBE_FACTS 3

struct fl_probe_facts {
    uint32_t gpus;
    uint32_t faultless;      /* how many of them let a bad access pass without a fault */
    char faultless_name[64]; /* of the first of those */
    uint64_t target;         /* of a self-test's bad access */
};

struct fl_probe {
    enum fl_outcome outcome;
    char last_line[512]; /* the last line of its output: why, unless it allocated */
    struct fl_probe_facts facts;
    struct fl_record record; /* the header is NULL if it left none */
};

/* Runs the child with this environment, in which the layer must be preloaded. No file stays.
 * With a `gpu` other than FAULTLINE_NO_DEVICE, the child makes a real fault on that one.
 */
void fl_probe_run(struct fl_probe *probe, enum faultline_platform platform, int gpu,
                  unsigned seconds);
void fl_probe_close(struct fl_probe *probe);

#endif
