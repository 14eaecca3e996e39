/* The hardware: moves bytes page by page, and faults in the way that SIM_ZE_FAULT chooses. */
#include "../bus.h"
#include "sim.h"

#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

struct fault {
    unsigned long long page;
    bool write, present;
};

#define LARGEST_CACHED ((uint64_t)256 << 20)

static bool faulted, driver_will_fault;

/* The latest freed blocks that the driver's cache keeps mapped. */
static struct {
    uint64_t base, size;
} cached[64];

/* NEO prints through a writable pointer, which the dynamic linker fills by a data relocation. */
static int (*volatile print_pointer)(FILE *, const char *, va_list) = vfprintf;

__attribute__((format(printf, 2, 3))) static void print(FILE *stream, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_pointer(stream, format, arguments);
    va_end(arguments);
}

static void print_fault(FILE *stream, struct fault fault)
{
    print(stream,
          "Segmentation fault from GPU at 0x%llx, ctx_id: %u (%s) type: %d (%s), level: %d (%s), "
          "access: %d (%s), banned: %d, aborting.\n",
          fault.page, 1U, "CCS", fault.present,
          fault.present ? "WriteAccessViolation" : "NotPresent", 0, "PTE", fault.write,
          fault.write ? "Write" : "Read", 1);
}

static void write_kernel_log(struct fault fault)
{
    FILE *log = fopen(sim_options.kernel_log, "ae");
    int bits = sim_options.narrow_addresses ? 48 : 57;

    if (!log)
        sim_die("cannot open SIM_ZE_KERNEL_LOG", sim_options.kernel_log);
    if (sim_options.i915)
        fprintf(log, "[  310.100200] i915 0000:18:00.0: page fault @ 0x%016llx, ccs0 in %s [%d]\n",
                fault.page, program_invocation_short_name, getpid());
    else
        fprintf(log,
                "[   79.482900] xe 0000:0b:00.0: [drm] Tile0: GT0: \n\tASID: 7\n"
                "\tFaulted Address: 0x%016llx\n\tFaultType: %d\n\tAccessType: %d\n\tFaultLevel: 1\n"
                "\tEngineClass: 5 ccs\n\tEngineInstance: 0\n"
                "[   79.482974] xe 0000:0b:00.0: [drm] Tile0: GT0: "
                "Fault response: Unsuccessful -ENOENT\n",
                fault.page & ((1ULL << bits) - 1), fault.present, fault.write);
    fclose(log);
}

static void raise_fault(struct fault fault)
{
    faulted = true;
    if (sim_options.fault != SIM_FAULT_ABORT) {
        if (sim_options.kernel_log)
            write_kernel_log(fault);
        return;
    }
    sim_unlock(); /* whoever catches the line may call the driver */
    print_fault(stderr, fault);
    print_fault(stdout, fault);
    print(stdout, "Abort was called at %d line in file:\n%s\n", __LINE__, __FILE__);
    fflush(stdout);
    abort();
}

static bool is_bound(const struct sim_work *work, enum sim_reach reach,
                     const struct sim_range *range)
{
    static const ze_kernel_indirect_access_flags_t flags[SIM_ZE_IMPORTED + 1] = {
        [SIM_ZE_HOST] = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST,
        [SIM_ZE_DEVICE] = ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE,
        [SIM_ZE_SHARED] = ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED,
        [SIM_ZE_IPC] = ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE,
        [SIM_ZE_MAPPING] = ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE,
    };

    if (range->access == ZE_MEMORY_ACCESS_ATTRIBUTE_NONE ||
        (range->kind == SIM_ZE_MAPPING && sim_mapping_dangles(range)))
        return false;
    if ((range->resident & work->device->tiles) == work->device->tiles)
        return true;
    if (range->evicted_at > work->submitted_at)
        return false;
    return reach == SIM_REACH_COPY || work->indirect & flags[range->kind] ||
           (reach == SIM_REACH_ARGUMENT && range->kind != SIM_ZE_HOST);
}

/* Any range that makes the page present for this work. */
static const struct sim_range *find_page(const struct sim_work *work, enum sim_reach reach,
                                         uint64_t page)
{
    for (enum sim_tree tree = SIM_BLOCKS; tree <= SIM_IMPORTS; tree++) {
        const struct sim_range *range = sim_range_holding(tree, page);

        if (!range)
            range = sim_range_from(tree, page);
        for (; range && range->base <= page + (SIM_PAGE - 1);
             range = sim_range_from(tree, range->base + 1))
            if (is_bound(work, reach, range))
                return range;
    }
    return NULL;
}

void sim_gpu_freed(const struct sim_range *range)
{
    static size_t count;

    if (sim_options.cache && range->kind <= SIM_ZE_SHARED && range->size <= LARGEST_CACHED) {
        cached[count % SIM_COUNT(cached)].base = range->base;
        cached[count++ % SIM_COUNT(cached)].size = range->size;
    }
}

/* Whether an address with no memory of the program's has some of the driver's behind it. */
static bool is_backed(uint64_t address)
{
    for (size_t i = 0; i < SIM_COUNT(cached); i++)
        if (address - cached[i].base < cached[i].size)
            return true;
    return sim_options.scratch;
}

/* The bytes behind an operand at some offset, up to the end of that page. NULL after a fault. */
static char *translate(const struct sim_work *work, const struct sim_operand *operand,
                       uint64_t offset)
{
    uint64_t address = operand->address + offset, page = address & -SIM_PAGE;
    bool write = operand == &work->to;
    static char scratch[SIM_PAGE];

    if (operand->reach == SIM_REACH_PLAIN)
        return (char *)address;

    const struct sim_range *range = find_page(work, operand->reach, page);
    if (!range && is_backed(address))
        return scratch + address % SIM_PAGE;
    if (!range || (write && range->access == ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY)) {
        raise_fault((struct fault){page, write, range != NULL});
        return NULL;
    }
    if (!range->store)
        return (char *)address;
    return sim_store_bytes(range->store) + (range->store_offset + address - range->base);
}

static uint64_t clip_to_page(const struct sim_operand *operand, uint64_t offset, uint64_t size)
{
    uint64_t left = SIM_PAGE - (operand->address + offset) % SIM_PAGE;

    return operand->used && left < size ? left : size;
}

static uint64_t driver_buffer(void)
{
    return sim_options.narrow_addresses ? 0xfffffffffe010000 : 0xff0200000f010000;
}

void sim_gpu_run(const struct sim_work *work)
{
    if (driver_will_fault && !faulted)
        raise_fault((struct fault){.page = driver_buffer()});

    for (uint64_t done = 0, step; done < work->size && !faulted; done += step) {
        const char *from = work->from.used ? translate(work, &work->from, done) : NULL;
        char *to = work->to.used && !faulted ? translate(work, &work->to, done) : NULL;

        step = clip_to_page(&work->to, done, clip_to_page(&work->from, done, work->size - done));
        if (to && from)
            bus_copy(to, from, step);
        else if (to && work->pattern_size == 1)
            memset(to, work->pattern[0], step);
        else if (to)
            for (uint64_t i = 0; i < step; i++)
                to[i] = (char)work->pattern[(done + i) & (work->pattern_size - 1)];
    }
}

ze_result_t sim_gpu_wait_result(void)
{
    return faulted && sim_options.fault == SIM_FAULT_LOST ? ZE_RESULT_ERROR_DEVICE_LOST
                                                          : ZE_RESULT_SUCCESS;
}

ze_result_t sim_gpu_submit_result(void)
{
    return faulted && sim_options.fault == SIM_FAULT_UNKNOWN ? ZE_RESULT_ERROR_UNKNOWN
                                                             : sim_gpu_wait_result();
}

uint64_t sim_ze_fault_in_driver(void)
{
    sim_lock();
    driver_will_fault = true;
    sim_unlock();
    return driver_buffer();
}
