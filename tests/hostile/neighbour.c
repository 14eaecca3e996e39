/* A library that has nothing to do with GPUs. It wraps a function of libc as preloads do, and has
 * names that start like a driver's. */
#include "config.h"

#include <dlfcn.h>
#include <unistd.h>

int cudnnCreate(void)
{
    return 1;
}

int curl_easy_init(void)
{
    return 2;
}

int zero_fill(void)
{
    return 3;
}

/* If RTLD_NEXT counted from the layer, this would find itself and never return. */
pid_t getpgrp(void)
{
    pid_t (*next)(void) = dlsym(RTLD_NEXT, "getpgrp");

    return next == getpgrp ? -1 : next();
}

/* The result goes through memory, because a tail call would change dlsym's caller. */
void look_up_here(void *handle, const char *name, void **found)
{
    *found = dlsym(handle, name);
}
