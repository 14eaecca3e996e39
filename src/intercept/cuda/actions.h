/* What the files of the CUDA side share. Each function that takes a call is a hook's action in
 * hooks.def: it runs on the program's thread, with no lock held, and any number may run at once.
 */
#ifndef FL_INTERCEPT_CUDA_ACTIONS_H
#define FL_INTERCEPT_CUDA_ACTIONS_H

#include "intercept/hook.h"
#include "track/allocate.h"
#include "track/physical.h"
#include "track/ranges.h"

#include <cuda.h>

/* X(field, symbol, parameters): the driver's functions that the layer calls itself. */
/* clang-format off */
#define FL_CUDA_IMPORTS(X) \
    X(version, cuDriverGetVersion, (int *)) \
    X(device_name, cuDeviceGetName, (char *, int, CUdevice)) \
    X(current_context, cuCtxGetCurrent, (CUcontext *)) \
    X(current_device, cuCtxGetDevice, (CUdevice *)) \
    X(push_context, cuCtxPushCurrent_v2, (CUcontext)) \
    X(pop_context, cuCtxPopCurrent_v2, (CUcontext *)) \
    X(primary_state, cuDevicePrimaryCtxGetState, (CUdevice, unsigned *, int *)) \
    X(attribute, cuPointerGetAttribute, (void *, CUpointer_attribute, CUdeviceptr)) \
    X(address_range, cuMemGetAddressRange_v2, (CUdeviceptr *, size_t *, CUdeviceptr)) \
    X(free, cuMemFree_v2, (CUdeviceptr)) \
    X(free_host, cuMemFreeHost, (void *)) \
    X(free_async, cuMemFreeAsync, (CUdeviceptr, CUstream)) \
    X(unreserve, cuMemAddressFree, (CUdeviceptr, size_t)) \
    X(granularity, cuMemGetAllocationGranularity, \
      (size_t *, const CUmemAllocationProp *, CUmemAllocationGranularity_flags)) \
    X(physical_properties, cuMemGetAllocationPropertiesFromHandle, \
      (CUmemAllocationProp *, CUmemGenericAllocationHandle)) \
    X(device_pool, cuDeviceGetMemPool, (CUmemoryPool *, CUdevice)) \
    X(stream_context, cuStreamGetCtx, (CUstream, CUcontext *)) \
    X(capture_status, cuStreamIsCapturing, (CUstream, CUstreamCaptureStatus *)) \
    X(function_name, cuFuncGetName, (const char **, CUfunction)) \
    X(kernel_name, cuKernelGetName, (const char **, CUfunction)) \
    /* The rest are guard mode's. */ \
    X(device_attribute, cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice)) \
    X(context_flags, cuCtxGetFlags, (unsigned *)) \
    X(set_context_flags, cuCtxSetFlags, (unsigned)) \
    X(alloc, cuMemAlloc_v2, (CUdeviceptr *, size_t)) \
    X(reserve, cuMemAddressReserve, \
      (CUdeviceptr *, size_t, size_t, CUdeviceptr, unsigned long long)) \
    X(create, cuMemCreate, \
      (CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *, unsigned long long)) \
    X(release, cuMemRelease, (CUmemGenericAllocationHandle)) \
    X(map, cuMemMap, \
      (CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long)) \
    X(unmap, cuMemUnmap, (CUdeviceptr, size_t)) \
    X(set_access, cuMemSetAccess, (CUdeviceptr, size_t, const CUmemAccessDesc *, size_t)) \
    X(create_stream, cuStreamCreate, (CUstream *, unsigned)) \
    X(fill, cuMemsetD8Async, (CUdeviceptr, unsigned char, size_t, CUstream)) \
    X(read, cuMemcpyDtoHAsync_v2, (void *, CUdeviceptr, size_t, CUstream)) \
    X(wait_stream, cuStreamSynchronize, (CUstream)) \
    X(wait_context, cuCtxSynchronize, (void))
/* clang-format on */

#define FL_CUDA_FIELD(field, symbol, parameters) CUresult(*field) parameters;

extern struct fl_cuda_imports {
    FL_CUDA_IMPORTS(FL_CUDA_FIELD)
} fl_cuda;

/* Calls one of them. A driver that lacks it only disables what needs it. */
#define FL_CUDA(field, ...) (fl_cuda.field ? fl_cuda.field(__VA_ARGS__) : CUDA_ERROR_NOT_SUPPORTED)

/* context.c */
void fl_cuda_context_created(CUdevice device);
void fl_cuda_primary_retained(CUcontext context, CUdevice device);
CUresult fl_cuda_context_destroy(struct fl_call *call, CUcontext context);
CUresult fl_cuda_primary_end(struct fl_call *call, CUdevice device, bool reset);

/* A range of some kind, with the current context and device. */
struct fl_range fl_cuda_range(unsigned kind, uint64_t size);
int fl_cuda_device_at(const CUmemLocation *location);

/* memory.c */
CUresult fl_cuda_alloc(struct fl_call *call, CUdeviceptr *pointer, size_t size);
CUresult fl_cuda_alloc_pitch(struct fl_call *call, CUdeviceptr *pointer, size_t *pitch,
                             size_t width, size_t height, unsigned element);
CUresult fl_cuda_alloc_flagged(struct fl_call *call, unsigned kind, void *pointer, size_t size,
                               unsigned flags);
CUresult fl_cuda_alloc_host(struct fl_call *call, void **pointer, size_t size);
CUresult fl_cuda_free(struct fl_call *call, CUdeviceptr pointer);
CUresult fl_cuda_release(struct fl_call *call, CUdeviceptr pointer, uint32_t kinds);
CUresult fl_cuda_register(struct fl_call *call, void *pointer, size_t size, unsigned flags);
CUresult fl_cuda_ipc_export(struct fl_call *call, CUipcMemHandle *handle, CUdeviceptr pointer);
void fl_cuda_ipc_opened(struct fl_call *call, CUdeviceptr pointer, const void *handle, size_t size);
void fl_cuda_external_mapped(struct fl_call *call, CUdeviceptr pointer, uint64_t size);

/* What cuMemFree and cuMemFreeAsync take. */
#define FL_CUDA_FREEABLE                                                                 \
    (FL_KIND(DEVICE) | FL_KIND(SHARED) | FL_KIND(POOL) | FL_KIND(GRAPH) | FL_KIND(IPC) | \
     FL_KIND(EXTERNAL))

/* pool.c. `stream` is the program's value, and `meant` the stream that it stands for. */
CUresult fl_cuda_alloc_async(struct fl_call *call, CUdeviceptr *pointer, size_t size,
                             const CUmemoryPool *pool, CUstream stream, CUstream meant);
CUresult fl_cuda_free_async(struct fl_call *call, CUdeviceptr pointer, CUstream stream,
                            CUstream meant);
void fl_cuda_pool_created(CUmemoryPool pool, const CUmemPoolProps *properties);
void fl_cuda_pool_destroyed(CUmemoryPool pool);
void fl_cuda_graph_allocates(struct fl_call *call, const CUDA_MEM_ALLOC_NODE_PARAMS *params);
void fl_cuda_node_added(struct fl_call *call, const void *params);

/* virtual.c */
CUresult fl_cuda_reserve(struct fl_call *call, CUdeviceptr *pointer, size_t size, size_t alignment,
                         CUdeviceptr hint, unsigned long long flags);
CUresult fl_cuda_unreserve(struct fl_call *call, CUdeviceptr pointer, size_t size);
CUresult fl_cuda_physical_create(struct fl_call *call, CUmemGenericAllocationHandle *handle,
                                 size_t size, const CUmemAllocationProp *properties,
                                 unsigned long long flags);
void fl_cuda_physical_imported(struct fl_call *call, CUmemGenericAllocationHandle handle);
CUresult fl_cuda_physical_release(struct fl_call *call, CUmemGenericAllocationHandle handle);
CUresult fl_cuda_map(struct fl_call *call, CUdeviceptr pointer, size_t size, size_t offset,
                     CUmemGenericAllocationHandle handle, unsigned long long flags);
CUresult fl_cuda_unmap(struct fl_call *call, CUdeviceptr pointer, size_t size);
CUresult fl_cuda_set_access(struct fl_call *call, CUdeviceptr pointer, size_t size,
                            const CUmemAccessDesc *access, size_t count);

/* work.c */
void fl_cuda_submitted(struct fl_call *call, enum fl_work_type type, CUstream stream,
                       CUfunction kernel);
void fl_cuda_waited(struct fl_call *call, enum fl_work_type type, CUstream stream);
void fl_cuda_kernel_named(CUfunction kernel, const char *name);
void fl_cuda_kernels_forget(void);
void fl_cuda_capture_begins(void);
CUresult fl_cuda_capture_begun(CUresult result);
CUresult fl_cuda_end_capture(struct fl_call *call, CUstream stream, CUgraph *graph, CUstream meant);
bool fl_cuda_is_capturing(CUstream stream);
bool fl_cuda_any_capture(void);

/* guard.c. The first two return false if the block is left to the driver. */
bool fl_cuda_guard(struct fl_call *call, struct fl_range range, CUdeviceptr *pointer,
                   size_t alignment);
bool fl_cuda_guard_pitched(struct fl_call *call, struct fl_range range, CUdeviceptr *pointer,
                           size_t *pitch, size_t width, size_t height, unsigned element);
void fl_cuda_guard_pause(void); /* returns once no call that would break a capture is under way */
void fl_cuda_peer_access(CUcontext context, bool granted);
void fl_cuda_guard_context_gone(struct fl_op *op, CUcontext context);

/* guard_queries.c */
void fl_cuda_correct_range(CUdeviceptr *base, size_t *size, CUdeviceptr pointer);
void fl_cuda_correct_attributes(unsigned count, const CUpointer_attribute *attributes,
                                void *const *values, CUdeviceptr pointer);
CUresult fl_cuda_set_attribute(struct fl_call *call, const void *value,
                               CUpointer_attribute attribute, CUdeviceptr pointer);
CUresult fl_cuda_retain(struct fl_call *call, CUmemGenericAllocationHandle *handle, void *pointer);

/* fault.c */
void fl_cuda_failed(struct fl_op *op, int result);
void fl_cuda_look_for_fault(void); /* one that no call has returned yet */
void fl_cuda_look_at_exit(void);
void fl_cuda_context_gone(void);

#endif
