#include "cli/doctor/calls.h"

#include "record/names.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct {
    enum faultline_platform platform;
    const char *library;
    void *handle;
} driver;

void fl_probe_give_up(enum fl_outcome outcome, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    putchar('\n');
    vprintf(format, args);
    va_end(args);
    fflush(stdout);
    _exit((int)outcome);
}

void fl_probe_send(const struct fl_probe_facts *facts)
{
    if (pwrite(FL_PROBE_FACTS, facts, sizeof *facts, 0) != sizeof *facts)
        fl_probe_give_up(FL_PROBE_FAILED, "the probe cannot write to its folder: %m");
}

void fl_probe_no_gpu(void)
{
    fl_probe_give_up(FL_PROBE_ABSENT, "%s finds no GPU", driver.library);
}

void fl_probe_open(enum faultline_platform platform, const char *library)
{
    const char *error;

    driver.platform = platform;
    driver.library = library;
    driver.handle = dlopen(library, RTLD_NOW);
    if (driver.handle)
        return;
    error = dlerror();
    /* The message starts with the path of a library that is there, but unusable. */
    if (strncmp(error, library, strlen(library)) == 0)
        fl_probe_give_up(FL_PROBE_ABSENT, "no %s", library);
    fl_probe_give_up(FL_PROBE_FAILED, "%s", error);
}

void *fl_probe_find(const char *name)
{
    void *function = dlsym(driver.handle, name);

    if (!function)
        fl_probe_give_up(FL_PROBE_FAILED, "%s lacks %s", driver.library, name);
    return function;
}

void fl_probe_check(const char *name, int result)
{
    if (result)
        fl_probe_give_up(FL_PROBE_FAILED, "%s gave %s", name,
                         fl_result_name(driver.platform, result).s);
}
