/* The doctor's row for CUDA. */
#include "cli/doctor/calls.h"
#include "cli/doctor/vendor.h"
#include "record/format.h"

#define FIX_NO_ADDRESS "after a fault, run 'dmesg | faultline explain -' to use its Xid line"

#ifdef HAVE_CUDA
#include <cuda.h>

#define FAULT_SIZE (8 * FL_MIB)

/* The driver compiles PTX for whatever GPU it has. */
static const char ptx[] = ".version 7.0\n"
                          ".target sm_52\n"
                          ".address_size 64\n"
                          ".visible .entry write_byte(.param .u64 address, .param .u64 value)\n"
                          "{\n"
                          "  .reg .u64 %address, %value;\n"
                          "  .reg .u32 %byte;\n"
                          "  ld.param.u64 %address, [address];\n"
                          "  ld.param.u64 %value, [value];\n"
                          "  cvt.u32.u64 %byte, %value;\n"
                          "  st.volatile.global.u8 [%address], %byte;\n"
                          "  ret;\n"
                          "}\n";

static void use_gpu(unsigned gpu)
{
    int result = FL_PROBE_TRY(cuInit, 0);
    CUdevice device;
    CUcontext context;

    if (result == CUDA_ERROR_NO_DEVICE)
        fl_probe_no_gpu();
    fl_probe_check("cuInit", result);
    FL_PROBE_CALL(cuDeviceGet, &device, (int)gpu);
    FL_PROBE_CALL(cuDevicePrimaryCtxRetain, &context, device);
    FL_PROBE_CALL(cuCtxSetCurrent, context);
}

static void allocate(void)
{
    CUdeviceptr pointer;
    int count;

    use_gpu(0);
    FL_PROBE_CALL(cuDeviceGetCount, &count);
    fl_probe_send(&(struct fl_probe_facts){.gpus = (uint32_t)count});
    FL_PROBE_CALL(cuMemAlloc, &pointer, FL_PROBE_SIZE);
}

static int write_to(CUfunction kernel, CUdeviceptr address)
{
    uint64_t value = 1;
    void *arguments[] = {&address, &value};

    FL_PROBE_CALL(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
    return FL_PROBE_TRY(cuStreamSynchronize, NULL);
}

/* The first launch may allocate, so it comes before the free, lest it take the same addresses. */
static void make_fault(unsigned gpu)
{
    CUfunction kernel;
    CUdeviceptr block;
    CUmodule module;

    use_gpu(gpu);
    FL_PROBE_CALL(cuModuleLoadData, &module, ptx);
    FL_PROBE_CALL(cuModuleGetFunction, &kernel, module, "write_byte");
    FL_PROBE_CALL(cuMemAlloc, &block, FAULT_SIZE);
    fl_probe_check("a correct kernel", write_to(kernel, block));
    FL_PROBE_CALL(cuMemFree, block);
    fl_probe_send(&(struct fl_probe_facts){.target = block + FAULT_SIZE / 2});
    write_to(kernel, block + FAULT_SIZE / 2);
}
#endif

static void check_addresses(struct fl_doctor *doctor, bool watched)
{
    if (watched) {
        fl_text_add(&doctor->fact, "a fault's address comes from the kernel driver");
        fl_doctor_say(doctor, "  addresses", FL_MARK_YES, NULL);
        return;
    }
    fl_text_add(&doctor->fact, "the layer cannot ask this kernel driver where a fault was");
    fl_doctor_say(doctor, "  addresses", FL_MARK_NO, FIX_NO_ADDRESS);
}

static void check_exact(struct fl_doctor *doctor, uint32_t modes)
{
    if (modes & FL_MODE_EXACT) {
        fl_text_add(&doctor->fact, "with --exact, the driver keeps the faulting instruction");
        fl_doctor_say(doctor, "  exact", FL_MARK_YES, NULL);
        return;
    }
    fl_text_add(&doctor->fact, "--exact cannot turn on the driver's core dumps, which it needs");
    fl_doctor_say(doctor, "  exact", FL_MARK_WARN,
                  "unset any CUDA_*COREDUMP* variable, or update the driver; a run says which");
}

const struct fl_doctor_vendor fl_doctor_cuda = {
    .platform = FAULTLINE_PLATFORM_CUDA,
    .library = "libcuda.so.1",
    .fix_build = "install the wheel, or build again without --without-cuda",
    .fix_driver = "check that nvidia-smi works, and that the GPU is free",
    .fix_no_fault = "take any other tool that hooks the driver out of LD_PRELOAD",
    .fix_no_address = FIX_NO_ADDRESS,
#ifdef HAVE_CUDA
    .allocate = allocate,
    .make_fault = make_fault,
#endif
    .check_addresses = check_addresses,
    .check_exact = check_exact,
};
