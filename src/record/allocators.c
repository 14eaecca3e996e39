#include "record/allocators.h"

#include "faultline.h"

const struct fl_allocator fl_allocators[] = {
    {"pytorch", "PyTorch", "libc10_cuda", "PYTORCH_NO_CUDA_MEMORY_CACHING", "1", .call = NULL},
    {"pytorch", "PyTorch", "libc10_xpu", .call = "torch.xpu.empty_cache() after each step"},
    {NULL, "CuPy", "/cupy", .call = "cupy.cuda.set_allocator(None)"},
    {NULL, "JAX", "xla_cuda", "XLA_PYTHON_CLIENT_ALLOCATOR", "platform", .checks_alignment = true},
    {"umf", "SYCL", "libur_adapter_level_zero", "UR_L0_DISABLE_USM_ALLOCATOR", "1", .call = NULL},
    {0},
};

#define INTEL(kind) FAULTLINE_PLATFORM_LEVEL_ZERO, FAULTLINE_KIND_##kind

const struct fl_driver_cache fl_driver_caches[] = {
    {INTEL(DEVICE), 256 * FL_MIB, "ExperimentalEnableDeviceAllocationCache"},
    {INTEL(HOST), 256 * FL_MIB, "ExperimentalEnableHostAllocationCache"},
    {INTEL(SHARED), 256 * FL_MIB, "ExperimentalEnableSharedAllocationCache"},
    {INTEL(DEVICE), 2 * FL_MIB, "EnableDeviceUsmAllocationPool"},
    {INTEL(HOST), 2 * FL_MIB, "EnableHostUsmAllocationPool"},
    {0},
};

/* By their blocks' names. UMF serves others than SYCL too. */
static const struct block_allocator {
    const char *name, *title;
    bool serves_python;
} block_allocators[] = {
    {"pytorch", "PyTorch", true}, {"cupy", "CuPy", true}, {"umf", "UMF", false}};

static struct block_allocator block_allocator(const char *name)
{
    for (size_t i = 0; i < FL_COUNT(block_allocators); i++)
        if (strcmp(name, block_allocators[i].name) == 0)
            return block_allocators[i];
    return (struct block_allocator){name, name, false};
}

const char *fl_allocator_title(const char *name)
{
    return block_allocator(name).title;
}

bool fl_allocator_serves_python(const char *name)
{
    return block_allocator(name).serves_python;
}
