/* The ends of CUDA contexts, and the faults that only CUDA can have. */
#include "on-cuda.h"

/* Makes current a context of device 0 that end_context can end. */
static CUcontext begin_context(void)
{
    CUresult (*create)(CUcontext *, unsigned, CUdevice) = symbol(libcuda, "cuCtxCreate_v2");
    CUcontext context = cuda_context;

    OK(strcmp(argument, "destroy") == 0 ? create(&context, 0, 0) : CU(cuCtxSetCurrent, context));
    return context;
}

static void end_context(CUcontext context)
{
    if (strcmp(argument, "destroy") == 0)
        OK(CU(cuCtxDestroy, context));
    else if (strcmp(argument, "reset") == 0)
        OK(CU(cuDevicePrimaryCtxReset, 0));
    else
        OK(CU(cuDevicePrimaryCtxRelease, 0));
}

SCENARIO(cuda_end_a_context)
{
    CUdeviceptr pooled;
    void *pinned;

    cuda_use_device(1);
    char *elsewhere = cuda.allocate(MIB);
    CUcontext context = begin_context();
    char *plain = cuda.allocate(64 * MIB); /* allocates */
    char *mapped = map_new(cuda.reserve(GRANULE), GRANULE);
    OK(CU(cuMemAllocHost, &pinned, MIB));
    OK(CU(cuMemAllocAsync, &pooled, MIB, NULL));
    end_context(context); /* frees */

    EXPECT(query(plain).size + query(pinned).size, 0);
    EXPECT(query(elsewhere).base, elsewhere);
    EXPECT(query(mapped).kind, FAULTLINE_KIND_MAPPING);
    EXPECT(query((void *)pooled).kind, FAULTLINE_KIND_POOL);
    cuda_use_device(0);
    touch(plain + INSIDE, false);
}

SCENARIO(cuda_release_one_of_two_references)
{
    char *block = cuda.allocate(MIB);

    cuda_use_device(0);
    OK(CU(cuDevicePrimaryCtxRelease, 0));
    EXPECT(query(block).base, block);
    OK(cuda.free(block));
}

SCENARIO(cuda_free_after_a_reset)
{
    char *block = cuda.allocate(MIB); /* allocates */

    OK(CU(cuDevicePrimaryCtxReset, 0)); /* first */
    cuda_use_device(0);
    SAY("result", cuda.free(block)); /* second */
}

SCENARIO(cuda_write_from_a_peer)
{
    char *base = map_new(cuda.reserve(GRANULE), GRANULE); /* allocates */

    cuda_use_device(1);
    touch(base + INSIDE, true);
}

SCENARIO(cuda_replay_a_stale_graph)
{
    char *block = cuda.allocate(64 * MIB); /* allocates */
    CUstream stream = cuda_new_stream();
    CUgraphExec executable;
    CUgraph graph;

    OK(CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuda_launch_on(stream, block, false));
    OK(CU(cuStreamEndCapture, stream, &graph));
    OK(CU(cuGraphInstantiateWithFlags, &executable, graph, 0));
    OK(cuda.free(block)); /* frees */
    SAY("address", block);
    OK(CU(cuGraphLaunch, executable, NULL));
    meet_the_fault();
}

/* The argument names the call that is the first to return the error. */
SCENARIO(cuda_meet_a_fault_in)
{
    CUresult (*wait_for)(CUcontext) = symbol(libcuda, "cuCtxSynchronize_v2");
    char *other = cuda.allocate(KIB), byte;
    CUevent event;

    OK(CU(cuEventCreate, &event, 0));
    start_touching(NULL, false);
    OK(CU(cuEventRecord, event, NULL));
    if (strcmp(argument, "cuCtxSynchronize") == 0)
        SAY("result", wait_for(cuda_context));
    else if (strcmp(argument, "cuStreamQuery") == 0)
        SAY("result", CU(cuStreamQuery, NULL));
    else if (strcmp(argument, "cuEventSynchronize") == 0)
        SAY("result", CU(cuEventSynchronize, event));
    else if (strcmp(argument, "cuEventQuery") == 0)
        SAY("result", CU(cuEventQuery, event));
    else if (strcmp(argument, "cuMemcpyDtoH") == 0)
        SAY("result", CU(cuMemcpyDtoH, &byte, (CUdeviceptr)other, 1));
    else if (strcmp(argument, "cuMemFree") == 0)
        SAY("result", cuda.free(other));
}

SCENARIO(cuda_fault_on_both_devices)
{
    touch(NULL, false);
    OK(CU(cuDevicePrimaryCtxReset, 0));
    EXPECT(CU(cuDevicePrimaryCtxRetain, &cuda_context, 0), CUDA_ERROR_ILLEGAL_ADDRESS);
    cuda_use_device(1);
    touch(cuda.reserve(GRANULE), false);
}

SCENARIO(cuda_wait_for_the_wrong_device)
{
    CUcontext context = begin_context();

    start_touching(NULL, false);
    cuda_use_device(1);
    OK(cuda.wait());
    if (*argument)
        end_context(context);
}

SCENARIO(cuda_wait_for_the_wrong_stream)
{
    CUstream busy = cuda_new_stream(), idle = cuda_new_stream();
    char *base = map_new(cuda.reserve(GRANULE), GRANULE);

    OK(cuda_launch_on(busy, base, true));
    OK(cuda_launch_on(idle, base, false));
    OK(CU(cuStreamSynchronize, idle));
    OK(cuda.unmap(base, GRANULE));
    touch(base, false);
}
