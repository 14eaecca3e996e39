/* Finds an instruction's line in a cubin, the ELF file of a module of CUDA kernels. For one thread.
 */
#ifndef FL_CLI_CUBIN_CUBIN_H
#define FL_CLI_CUBIN_CUBIN_H

#include "base/util.h"

struct fl_cubin_answer {
    char *symbol; /* the kernel, or a function that was compiled apart; NULL if there is none */
    bool is_kernel;
    uint64_t start, size; /* of its code */
    char *function;       /* NULL if the line is in that symbol itself */
    char *file;           /* NULL without line information */
    unsigned line;
};

/* `offset` counts from the kernel's start. Both functions change the bytes. */
struct fl_cubin_answer fl_cubin_locate(char *bytes, size_t size, const char *kernel,
                                       uint64_t offset);

/* For a cubin that the driver has relocated to where its code is on the device. */
struct fl_cubin_answer fl_cubin_locate_loaded(char *bytes, size_t size, uint64_t address);

void fl_cubin_answer_free(struct fl_cubin_answer *answer);

/* A new string, or NULL for NULL. */
char *fl_cubin_demangle(const char *symbol);

#endif
