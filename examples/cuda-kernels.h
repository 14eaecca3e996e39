/* A few tiny kernels as PTX, which the driver compiles when it loads them, so no nvcc is needed.
 * Each takes two 64-bit parameters, an address and an argument, and runs as one thread.
 *
 *   read_byte         reads the byte at address, and stores it at argument unless that is 0
 *   write_byte        stores argument's low byte at address
 *   spin              waits for argument nanoseconds
 *   spin_then_write   waits, and then does what write_byte does
 *   write_misaligned  stores four bytes at address + 1
 *   overrun_shared    stores at offset argument of a 64-byte array in shared memory
 */
#ifndef CUDA_KERNELS_H
#define CUDA_KERNELS_H

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

/* clang-format off */
#define PTX_KERNEL(name, body)                                              \
    ".visible .entry " name "(.param .u64 address, .param .u64 argument)\n" \
    "{\n"                                                                   \
    "  .reg .u64 %address, %argument, %now, %end;\n"                        \
    "  .reg .u32 %value;\n"                                                 \
    "  .reg .pred %p;\n"                                                    \
    "  ld.param.u64 %address, [address];\n"                                 \
    "  ld.param.u64 %argument, [argument];\n"                               \
    "  cvt.u32.u64 %value, %argument;\n"                                    \
    body                                                                    \
    "  ret;\n"                                                              \
    "}\n"

#define PTX_SPIN                          \
    "  mov.u64 %end, %globaltimer;\n"     \
    "  add.u64 %end, %end, %argument;\n"  \
    "again:\n"                            \
    "  mov.u64 %now, %globaltimer;\n"     \
    "  setp.lt.u64 %p, %now, %end;\n"     \
    "  @%p bra again;\n"

#define PTX_WRITE "  st.volatile.global.u8 [%address], %value;\n"

static const char kernels_ptx[] =
    ".version 7.0\n"
    ".target sm_52\n"
    ".address_size 64\n"
    PTX_KERNEL("read_byte",
        "  ld.volatile.global.u8 %value, [%address];\n"
        "  setp.ne.u64 %p, %argument, 0;\n"
        "  @%p st.global.u8 [%argument], %value;\n")
    PTX_KERNEL("write_byte", PTX_WRITE)
    PTX_KERNEL("spin", PTX_SPIN)
    PTX_KERNEL("spin_then_write", PTX_SPIN PTX_WRITE)
    PTX_KERNEL("write_misaligned", "  st.volatile.global.u32 [%address+1], %value;\n")
    PTX_KERNEL("overrun_shared",
        "  .shared .align 4 .b8 tile[64];\n"
        "  mov.u64 %address, tile;\n"
        "  add.u64 %address, %address, %argument;\n"
        "  st.volatile.shared.u32 [%address], %value;\n");
/* clang-format on */

static inline const char *error_name(CUresult result)
{
    const char *name;

    return cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : "an unknown error";
}

/* For the calls that are expected to work. */
#define CHECK(call) check(call, #call, __FILE__, __LINE__)

static inline void check(CUresult result, const char *call, const char *file, int line)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "%s:%d: %s: %s (%d)\n", file, line, call, error_name(result), result);
        exit(2);
    }
}

/* Makes the device's primary context current. */
static inline CUcontext use_device(int ordinal)
{
    CUcontext context;
    CUdevice device;

    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, ordinal));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    return context;
}

/* Loading allocates device memory, so do it before freeing anything that should stay unmapped. */
static inline CUfunction load_kernel(const char *name)
{
    CUfunction kernel;
    CUmodule module;

    CHECK(cuModuleLoadData(&module, kernels_ptx));
    CHECK(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

static inline CUresult launch(CUfunction kernel, CUstream stream, CUdeviceptr address,
                              unsigned long long argument)
{
    void *parameters[] = {&address, &argument};

    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL);
}

#endif
