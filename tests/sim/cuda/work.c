/* The GPU's address translation, which can fault, and its copy engine. */
#include "../bus.h"
#include "sim.h"

#define PAGE 4096ULL

/* Finds the bytes behind an address, and what this context may do with them. The hardware knows
 * nothing of a block's size: the rest of its granule is as good as the block. */
static unsigned translate(CUcontext context, uint64_t address, bool copy_engine, char **bytes)
{
    const struct range *range = (struct range *)spans_floor(ranges, address);

    if (range && address - range->span.base < heap_footprint(range->heap, range->span.size)) {
        if (range->physical)
            *bytes = physical_bytes(range->physical) + (address - range->span.base);
        else
            *bytes = is_host_kind(range->kind) ? (char *)address : granule_bytes(address);
        if (copy_engine && !range->physical) /* a copy between devices needs no peer access */
            return CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        return range_access(range, context);
    }

    struct range neighbour = {.kind = SIM_CUDA_DEVICE, .device = granule_packed_for(address)};
    if (neighbour.device < 0 || !spans_overlap(ranges, address / GRANULE * GRANULE, GRANULE))
        return CU_MEM_ACCESS_FLAGS_PROT_NONE;
    *bytes = granule_bytes(address);
    return range_access(&neighbour, context);
}

/* Returns NULL after a fault. */
static char *touch(CUcontext context, uint64_t address, bool write, bool copy_engine)
{
    char *bytes = NULL;
    unsigned access = translate(context, address, copy_engine, &bytes);

    if (access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE || (access && !write))
        return bytes;

    struct fault fault = {.address = address / PAGE * PAGE,
                          .type = access ? FAULT_READ_ONLY : FAULT_PDE,
                          .write = write,
                          .copy_engine = copy_engine};
    context_fault(context, copy_engine ? CUDA_ERROR_LAUNCH_FAILED : CUDA_ERROR_ILLEGAL_ADDRESS,
                  &fault);
    return NULL;
}

char *kernel_touch(CUcontext context, uint64_t address, bool write)
{
    return touch(context, address, write, false);
}

/* How much of size lies in the address's own granule. */
static uint64_t contiguous(uint64_t address, uint64_t size)
{
    uint64_t rest = GRANULE - address % GRANULE;

    return size < rest ? size : rest;
}

void run_copy(CUcontext context, const struct work *work)
{
    for (uint64_t done = 0, step; done < work->size; done += step) {
        uint64_t to = work->address + done, from = work->argument + done;
        const char *source = work->from_pageable ? (char *)from : touch(context, from, false, true);
        if (!source)
            return;
        char *target = work->to_pageable ? (char *)to : touch(context, to, true, true);
        if (!target)
            return;
        step = contiguous(to, contiguous(from, work->size - done));
        bus_copy(target, source, step);
    }
}

void run_fill(CUcontext context, const struct work *work)
{
    for (uint64_t done = 0, step; done < work->size; done += step) {
        char *target = touch(context, work->address + done, true, true);
        if (!target)
            return;
        step = contiguous(work->address + done, work->size - done);
        if (work->width == 1)
            memset(target, (int)work->argument, step);
        else
            for (uint64_t i = 0; i < step; i += work->width)
                memcpy(target + i, &work->argument, work->width);
    }
}
