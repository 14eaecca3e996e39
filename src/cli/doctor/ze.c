/* The doctor's row for Level Zero, and what it knows of Intel's kernel drivers. */
#include "cli/command.h"
#include "cli/doctor/vendor.h"
#include "cli/doctor/ze_child.h"
#include "record/allocators.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KERNEL_LOG "/dev/kmsg"
#define DRM_DEBUG "/sys/module/drm/parameters/debug"
#define DRM_DEBUG_DRIVERS 2
#define MAX_CARDS 64
#define XE_LOGS_FROM 7 /* the first major version of Linux that can have December 2025's patch */

#define READ_KERNEL_LOG                                                                 \
    "have an administrator set kernel.dmesg_restrict=0, or pass the kernel's log from " \
    "after a fault to 'faultline explain'"
#define LOG_ADDRESSES "have an administrator write 2 to " DRM_DEBUG ", which makes the log verbose"
#define NO_SCRATCH "DisableScratchPages"
#define TURN_SCRATCH_OFF \
    "under xe, set " FL_DRIVER_KEYS "=1 " NO_SCRATCH "=1; upstream i915 has no such switch"

enum kernel_driver {
    XE = 1,
    UPSTREAM_I915 = 2,
    INTELS_I915 = 4,
};

struct contents {
    char text[1024]; /* empty if the file cannot be read */
};

static struct contents read_file(const char *path)
{
    struct contents contents = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return contents;
    if (read(fd, contents.text, sizeof contents.text - 1) < 0)
        *contents.text = '\0';
    close(fd);
    return contents;
}

static struct contents read_card(int card, const char *name)
{
    char *path = fl_format("/sys/class/drm/card%d/%s", card, name);
    struct contents contents = read_file(path);

    free(path);
    return contents;
}

/* A mask of those that drive any card. */
static unsigned kernel_drivers(void)
{
    unsigned found = 0;

    for (int card = 0; card < MAX_CARDS; card++) {
        struct contents device = read_card(card, "device/uevent");

        if (strstr(device.text, "DRIVER=xe\n"))
            found |= XE;
        else if (strstr(device.text, "DRIVER=i915\n"))
            found |= *read_card(card, "prelim_uapi_version").text ? INTELS_I915 : UPSTREAM_I915;
    }
    return found;
}

static long number_in(const char *path)
{
    struct contents contents = read_file(path);

    return strtol(contents.text, NULL, 0);
}

static bool is_one(const char *variable)
{
    return strcmp(getenv(variable) ?: "", "1") == 0;
}

static void check_faults(struct fl_doctor *doctor, const struct fl_probe_facts *facts)
{
    if (!facts->faultless ||
        (is_one(FL_DRIVER_KEYS) && is_one(NO_SCRATCH) && !(kernel_drivers() & UPSTREAM_I915)))
        return;
    fl_text_add(&doctor->fact,
                "%s cannot fault, even in guard mode: its driver puts a scratch page behind every "
                "unmapped address",
                facts->faultless_name);
    if (facts->gpus > 1)
        fl_text_add(&doctor->fact, " (%u of %u GPUs)", facts->faultless, facts->gpus);
    fl_doctor_say(doctor, "  faults", FL_MARK_WARN, TURN_SCRATCH_OFF);
}

static int kernel_log_error(void)
{
    int fd = open(KERNEL_LOG, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    return fd < 0 ? errno : close(fd);
}

/* The kernel driver that logs a fault's address only at debug level, if that is off; or NULL. */
static const char *quiet_driver(unsigned drivers)
{
    if (number_in(DRM_DEBUG) & DRM_DEBUG_DRIVERS)
        return NULL;
    if ((drivers & XE) && number_in("/proc/sys/kernel/osrelease") < XE_LOGS_FROM)
        return "xe, unless it has a patch of December 2025,";
    return drivers & UPSTREAM_I915 ? "upstream i915" : NULL;
}

/* Intel's driver prints the address only with its out-of-tree i915; elsewhere the kernel does. */
static void check_addresses(struct fl_doctor *doctor, bool watched)
{
    unsigned drivers = kernel_drivers();
    const char *quiet = quiet_driver(drivers);
    int error = kernel_log_error();

    if (watched && drivers == INTELS_I915) {
        fl_text_add(&doctor->fact, "a fault's address comes from the driver");
        fl_doctor_say(doctor, "  addresses", FL_MARK_YES, NULL);
    } else if (quiet) {
        fl_text_add(
            &doctor->fact,
            "the kernel's log will hold none: %s logs a fault's address only at debug level",
            quiet);
        fl_doctor_say(doctor, "  addresses", FL_MARK_WARN,
                      error ? LOG_ADDRESSES "; also " READ_KERNEL_LOG : LOG_ADDRESSES);
    } else if (!error) {
        fl_text_add(&doctor->fact, "a fault's address comes from %sthe kernel's log",
                    watched ? "the driver or " : "");
        fl_doctor_say(doctor, "  addresses", FL_MARK_YES, NULL);
    } else {
        fl_text_add(&doctor->fact, "%s needs " KERNEL_LOG ": %s",
                    watched ? "known with Intel's out-of-tree i915, but xe or upstream i915"
                            : "the layer cannot watch this driver, so it",
                    strerror(error));
        fl_doctor_say(doctor, "  addresses", watched ? FL_MARK_WARN : FL_MARK_NO, READ_KERNEL_LOG);
    }
}

const struct fl_doctor_vendor fl_doctor_ze = {
    .platform = FAULTLINE_PLATFORM_LEVEL_ZERO,
    .library = "libze_loader.so.1",
    .fix_build = "install the wheel, or build again without --without-level-zero",
    .fix_driver = "check that sycl-ls works, and that you may open /dev/dri/renderD*",
    .fix_no_fault =
        "the driver may put a scratch page behind unmapped addresses; " TURN_SCRATCH_OFF,
    .fix_no_address = "it is only in the kernel's log, which must be readable and may have to be "
                      "verbose; " LOG_ADDRESSES,
#ifdef HAVE_ZE
    .allocate = fl_probe_ze_allocate,
    .make_fault = fl_probe_ze_make_fault,
#endif
    .check_faults = check_faults,
    .check_addresses = check_addresses,
};
