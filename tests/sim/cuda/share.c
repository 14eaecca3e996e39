/* Memory from elsewhere: legacy IPC, exported pools and other APIs. */
#include "sim.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TICKET_MAGIC 0x53494d43

/* The content of an IPC handle, and of an exported pool pointer. */
struct ticket {
    uint32_t magic;
    pid_t pid;
    uint64_t id, size;
};

struct import {
    struct span key; /* the exporter's pid and buffer id */
    struct range *range;
    unsigned opens;
};

struct CUextMemory_st {
    uint64_t size;
};

static struct span *imports;

int file_holding(const void *data, size_t size, uint64_t offset)
{
    int fd = (int)syscall(SYS_memfd_create, "simulated-gpu-memory", 1); /* MFD_CLOEXEC */

    if (fd >= 0 && pwrite(fd, data, size, (off_t)offset) != (ssize_t)size) {
        close(fd);
        return -1;
    }
    return fd;
}

void import_forget(struct import *import)
{
    spans_remove(&imports, &import->key);
    free(import);
}

static CUresult export(void *out, CUdeviceptr address, enum sim_cuda_kind kind)
{
    const struct range *range = range_holding(address);

    if (!out || !range || range->kind != kind)
        return CUDA_ERROR_INVALID_VALUE;

    struct ticket ticket = {TICKET_MAGIC, getpid(), range->id, range->span.size};
    memset(out, 0, CU_IPC_HANDLE_SIZE);
    memcpy(out, &ticket, sizeof ticket);
    return CUDA_SUCCESS;
}

/* Opening the same memory again gives the same address. */
static CUresult import(CUdeviceptr *out, const void *handle, CUmemoryPool pool)
{
    struct ticket ticket;

    memcpy(&ticket, handle, sizeof ticket);
    if (!out || ticket.magic != TICKET_MAGIC)
        return CUDA_ERROR_INVALID_VALUE;
    if (!pool && ticket.pid == getpid())
        return CUDA_ERROR_INVALID_CONTEXT;

    uint64_t key = (uint64_t)ticket.pid << 40 | ticket.id;
    struct import *entry = (struct import *)spans_overlap(imports, key, 1);
    if (!entry) {
        struct range *range;
        CUresult result = range_allocate(pool ? SIM_CUDA_POOL : SIM_CUDA_IPC, ticket.size,
                                         pool ? pool->device : context_current()->device, &range);
        if (result)
            return result;
        range->pool = pool;
        range->import = entry = sim_new(sizeof *entry);
        *entry = (struct import){.key = {.base = key, .size = 1}, .range = range};
        spans_insert(&imports, &entry->key);
    }
    entry->opens++;
    return ANSWER(out, entry->range->span.base);
}

CALL(cuIpcGetMemHandle, 4010, HEALTHY, (CUipcMemHandle * out, CUdeviceptr address), (out, address))
{
    return export(out, address, SIM_CUDA_DEVICE);
}

CALL(cuIpcOpenMemHandle_v2, 11000, HEALTHY | NO_CAPTURE,
     (CUdeviceptr * out, CUipcMemHandle handle, unsigned flags), (out, handle, flags))
{
    if (flags > CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
        return CUDA_ERROR_INVALID_VALUE;
    return import(out, &handle, NULL);
}

CALL(cuIpcOpenMemHandle, 4010, HEALTHY | NO_CAPTURE,
     (CUdeviceptr * out, CUipcMemHandle handle, unsigned flags), (out, handle, flags))
{
    return do_cuIpcOpenMemHandle_v2(out, handle, flags);
}

CALL(cuIpcCloseMemHandle, 4010, HEALTHY | NO_CAPTURE, (CUdeviceptr base), (base))
{
    struct range *range = range_at(base, 1U << SIM_CUDA_IPC);
    CUresult result = range ? work_drain(context_current()) : CUDA_ERROR_INVALID_VALUE;

    if (!result && --range->import->opens == 0)
        range_remove(range);
    return result;
}

CALL(cuMemPoolExportToShareableHandle, 11020, INIT,
     (void *out, CUmemoryPool pool, CUmemAllocationHandleType type, unsigned long long flags),
     (out, pool, type, flags))
{
    if (!pool || type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR || flags)
        return CUDA_ERROR_INVALID_VALUE;
    return ANSWER((int *)out, file_holding(&pool->device, sizeof pool->device, 0));
}

CALL(cuMemPoolImportFromShareableHandle, 11020, INIT,
     (CUmemoryPool * out, void *shared, CUmemAllocationHandleType type, unsigned long long flags),
     (out, shared, type, flags))
{
    int device;

    if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR || flags ||
        pread((int)(intptr_t)shared, &device, sizeof device, 0) != sizeof device ||
        !is_device(device))
        return CUDA_ERROR_INVALID_VALUE;
    return ANSWER(out, pool_create(device));
}

CALL(cuMemPoolExportPointer, 11020, INIT, (CUmemPoolPtrExportData * out, CUdeviceptr address),
     (out, address))
{
    return export(out, address, SIM_CUDA_POOL);
}

CALL(cuMemPoolImportPointer, 11020, INIT,
     (CUdeviceptr * out, CUmemoryPool pool, CUmemPoolPtrExportData *data), (out, pool, data))
{
    return pool && data ? import(out, data, pool) : CUDA_ERROR_INVALID_VALUE;
}

/* No other API is here to export anything, so any description with a size will do. */
CALL(cuImportExternalMemory, 10000, HEALTHY,
     (CUexternalMemory * out, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *description),
     (out, description))
{
    if (!out || !description || !description->size)
        return CUDA_ERROR_INVALID_VALUE;
    *out = sim_new(sizeof **out);
    (*out)->size = description->size;
    return CUDA_SUCCESS;
}

CALL(cuExternalMemoryGetMappedBuffer, 10000, HEALTHY,
     (CUdeviceptr * out, CUexternalMemory memory, const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *buffer),
     (out, memory, buffer))
{
    struct range *range;

    if (!out || !memory || !buffer || !buffer->size || buffer->offset > memory->size ||
        buffer->size > memory->size - buffer->offset)
        return CUDA_ERROR_INVALID_VALUE;

    CUresult result =
        range_allocate(SIM_CUDA_EXTERNAL, buffer->size, context_current()->device, &range);
    return result ? result : ANSWER(out, range->span.base);
}

CALL(cuDestroyExternalMemory, 10000, CONTEXT, (CUexternalMemory memory), (memory))
{
    if (!memory)
        return CUDA_ERROR_INVALID_VALUE;
    free(memory);
    return CUDA_SUCCESS;
}
