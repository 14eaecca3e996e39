#include "intercept/ze/fault.h"

#include "announce/fault.h"
#include "diagnose/intel_lines.h"
#include "intercept/ending.h"
#include "intercept/ze/kernel_log.h"
#include "process/lock.h"
#include "process/process.h"
#include "writer/work.h"
#include "writer/writer.h"

#include <stdio.h>

#define FAULT_PHRASE "fault from GPU"

/* A program may go on calling a lost device without end, so later reads of the log are spaced. */
#define EAGER_LOOKS 16
#define LOOK_INTERVAL UINT64_C(1000000000)
#define MAX_UNKNOWN_ERRORS 3

/* How much a report had to go on. Only better evidence earns another. */
enum evidence {
    NOTHING,
    UNKNOWN_ERROR, /* a fault's only symptom with some kernel drivers */
    LOST_DEVICE,
    ADDRESS,
};

/* Under FL_LOCK_REPORT. */
static struct {
    enum evidence reported;
    unsigned unknown_errors;   /* reports of UNKNOWN_ERROR */
    uint64_t submissions;      /* at the latest report */
    uint64_t looks, last_look; /* at the kernel's log */
    uint64_t epoch;            /* of the last look for drivers */

    /* A copy gave UNKNOWN_ERROR, and nothing has succeeded since. It is read without the lock. */
    bool copy_failed;
} faults FL_PER_PROCESS;

static int (*next_vfprintf)(FILE *stream, const char *format, va_list args);
static int (*next_vfprintf_chk)(FILE *stream, int flag, const char *format, va_list args);
static void *unused_next;

static enum evidence evidence_of(const struct fl_fault *fault)
{
    if (fl_fault_has_address(fault))
        return ADDRESS;
    return fault->result == ZE_RESULT_ERROR_UNKNOWN ? UNKNOWN_ERROR : LOST_DEVICE;
}

/* The driver prints its line twice, and a lost device fails every later call. But a driver that has
 * accepted work since an unknown error had no fault then.
 */
static void report_if_new(struct fl_op *op, struct fl_fault *fault)
{
    enum evidence evidence = evidence_of(fault);
    bool recovered = faults.reported == UNKNOWN_ERROR &&
                     faults.unknown_errors < MAX_UNKNOWN_ERRORS &&
                     fl_work_submissions() > faults.submissions;

    if (evidence <= faults.reported && !recovered)
        return;
    faults.reported = evidence;
    faults.unknown_errors += evidence == UNKNOWN_ERROR;
    faults.submissions = fl_work_submissions();
    fl_announce_fault(op, fault, NULL, NULL);
}

static void report_line(const char *format, va_list args)
{
    struct fl_fault fault;
    int32_t pid;
    char text[512];
    int length = vsnprintf(text, sizeof text, format, args), error = errno;

    if (length > 0 && fl_intel_fault_find(&(struct fl_span){text, strchr(text, '\0')},
                                          &fl_intel_runtime_format, &fault, &pid)) {
        fl_lock(FL_LOCK_REPORT);
        report_if_new(NULL, &fault);
        fl_unlock(FL_LOCK_REPORT);
    }
    errno = error;
}

/* A negative flag is for the forms that are not fortified. */
static int print(FILE *stream, int flag, const char *format, va_list args)
{
    va_list again;
    int result;

    va_copy(again, args);
    if (flag >= 0 && FL_ACQUIRE(next_vfprintf_chk))
        result = next_vfprintf_chk(stream, flag, format, args);
    else
        result = (FL_ACQUIRE(next_vfprintf) ? next_vfprintf : vfprintf)(stream, format, args);
    if (strstr(format, FAULT_PHRASE) && fl_process_phase() == FL_PHASE_RUNNING)
        report_line(format, again);
    va_end(again);
    return result;
}

static int watch_vfprintf(FILE *stream, const char *format, va_list args)
{
    return print(stream, -1, format, args);
}

static int watch_fprintf(FILE *stream, const char *format, ...)
{
    va_list args;
    int result;

    va_start(args, format);
    result = print(stream, -1, format, args);
    va_end(args);
    return result;
}

static int watch_fprintf_chk(FILE *stream, int flag, const char *format, ...)
{
    va_list args;
    int result;

    va_start(args, format);
    result = print(stream, flag, format, args);
    va_end(args);
    return result;
}

/* Drivers and the loader's layers define the table getters. So does the loader, and so do we. */
static bool watch_if_driver(const struct fl_image *image, void *data FL_UNUSED)
{
    struct fl_driver *driver = fl_vendor_driver(FAULTLINE_PLATFORM_LEVEL_ZERO);
    bool watched;

    if (!fl_image_symbol(image, "zeGetGlobalProcAddrTable") || fl_image_is(image, FL_ZE_LIBRARY))
        return false;
    watched = fl_image_redirect(image, "vfprintf", watch_vfprintf, (void **)&next_vfprintf);
    watched |= fl_image_redirect(image, "__vfprintf_chk", print, (void **)&next_vfprintf_chk);
    watched |= fl_image_redirect(image, "fprintf", watch_fprintf, &unused_next);
    watched |= fl_image_redirect(image, "__fprintf_chk", watch_fprintf_chk, &unused_next);
    if (driver && watched)
        driver->watched = 1;
    return false;
}

void fl_ze_watch_drivers(void)
{
    uint64_t epoch = fl_options()->fault_address ? fl_images_epoch() : 0;

    fl_lock(FL_LOCK_REPORT);
    if (epoch != faults.epoch)
        fl_images_find(watch_if_driver, NULL);
    faults.epoch = epoch;
    fl_unlock(FL_LOCK_REPORT);
}

static bool may_look(void)
{
    if (!fl_options()->fault_address ||
        (faults.looks >= EAGER_LOOKS && fl_now() - faults.last_look < LOOK_INTERVAL))
        return false;
    faults.looks++;
    faults.last_look = fl_now();
    return true;
}

static const struct fl_fault without_address = {.device = FAULTLINE_NO_DEVICE,
                                                .platform = FAULTLINE_PLATFORM_LEVEL_ZERO,
                                                .type = FL_FAULT_NO_ADDRESS};

/* Intel's driver also gives an unknown error for a copy that it cannot make. So the first one
 * counts as a fault only if something else speaks for that.
 */
FL_COLD static void report_result(struct fl_op *op, ze_result_t result, bool is_copy)
{
    bool is_doubtful = is_copy && result == ZE_RESULT_ERROR_UNKNOWN;
    struct fl_fault fault = without_address;

    fl_lock(FL_LOCK_REPORT);
    if (faults.reported != ADDRESS) {
        bool has_line = may_look() && fl_kernel_log_fault(&fault);

        fault.result = (int32_t)result;
        if (has_line || !is_doubtful || FL_LOAD(faults.copy_failed))
            report_if_new(op, &fault);
        FL_STORE(faults.copy_failed, is_doubtful);
    }
    fl_unlock(FL_LOCK_REPORT);
}

ze_result_t fl_ze_check_work(struct fl_op *op, ze_result_t result, bool is_copy)
{
    fl_ending_watch();
    if (result == ZE_RESULT_SUCCESS && FL_LOAD(faults.copy_failed))
        FL_STORE(faults.copy_failed, false);
    /* Before any work was accepted, nothing can have faulted. */
    if (result == ZE_RESULT_ERROR_DEVICE_LOST ||
        (result == ZE_RESULT_ERROR_UNKNOWN && fl_work_submissions()))
        report_result(op, result, is_copy);
    return result;
}

void fl_ze_ending(void)
{
    struct fl_fault fault = without_address;

    fl_lock(FL_LOCK_REPORT);
    if (fl_vendor_driver(FAULTLINE_PLATFORM_LEVEL_ZERO) && faults.reported != ADDRESS &&
        fl_work_submissions() && fl_options()->fault_address && fl_kernel_log_fault(&fault)) {
        report_if_new(NULL, &fault);
    } else if (FL_LOAD(faults.copy_failed) && FL_LOAD(fl_writer_view().header->exit_status)) {
        fault.result = ZE_RESULT_ERROR_UNKNOWN;
        report_if_new(NULL, &fault);
    }
    fl_unlock(FL_LOCK_REPORT);
}
