/* A stand-in for PyTorch on the null driver, for stand_in.py. An operator evicts about as much from
 * the caches as a real one does, between the calls that the layer sees.
 */
#include "../tests/sim/torch/c10.h"
#include "bench.h"
#include "null-driver.h"

#define TENSOR_BYTES (1 << 20)
#define TENSORS 4096
#define WEIGHTS 256
#define KERNELS 64
#define CODE_LINES 16384
#define DATA_LINES 65536
#define LINES_AT_ONCE 100 /* of each, three times in an operator */

/* The same instruction returns on x86-64 and on aarch64. */
__asm__(".pushsection .text; .balign 64; code: .rept 16384; ret; .balign 64; .endr; .popsection");
extern const char code[CODE_LINES][64] __attribute__((visibility("hidden")));

static volatile char data[DATA_LINES][64];
static struct null_kernel kernels[KERNELS];
static CUdeviceptr cache[TENSORS];
static CUdeviceptr weights[WEIGHTS];
static size_t cached;
static int pooled;

void framework_start(int use_pool);
CUdeviceptr framework_operator(unsigned number, CUdeviceptr input);
void framework_free(CUdeviceptr tensor);
void framework_wait(void);

static CUdeviceptr new_tensor(void)
{
    CUdeviceptr tensor = cache[--cached];

    if (pooled)
        REQUIRE(!cuMemAllocAsync(&tensor, TENSOR_BYTES, NULL));
    else
        c10_report((void *)tensor, TENSOR_BYTES, 0, 0, (struct c10_device){C10_CUDA, 0});
    return tensor;
}

void framework_start(int use_pool)
{
    pooled = use_pool;
    REQUIRE(pooled || !cuMemAlloc(&(CUdeviceptr){NULL_SEGMENT}, (size_t)TENSORS * TENSOR_BYTES));
    while (cached < TENSORS) {
        cache[cached] = NULL_SEGMENT + (TENSORS - 1 - cached) * TENSOR_BYTES;
        cached++;
    }
    for (size_t i = 0; i < WEIGHTS; i++)
        weights[i] = new_tensor();
    /* ATen's kernels take 800 bytes on average, mostly in one struct. */
    for (size_t i = 0; i < KERNELS; i++)
        kernels[i].struct_size = 8 * (20 + i * 37 % 160);
}

static void other_work(uint64_t seed)
{
    for (size_t i = 0; i < LINES_AT_ONCE; i++) {
        ((void (*)(void))code[random_below(&seed, CODE_LINES)])();
        data[random_below(&seed, DATA_LINES)][0]++;
    }
}

/* The struct has sizes, a row of pointers, and padding with an address from the host's stack. */
CUdeviceptr framework_operator(unsigned number, CUdeviceptr input)
{
    static unsigned launches;
    CUdeviceptr output, words[200] = {4096, 1ULL << 32 | 512, 64, [12] = (CUdeviceptr)&output};

    other_work(3 * number);
    words[4] = output = new_tensor();
    words[5] = input;
    words[6] = number % 2 ? weights[launches++ % WEIGHTS] : 0;
    other_work(3 * number + 1);
    if (number % 16 == 15)
        REQUIRE(!cuMemcpyDtoDAsync(output, input, TENSOR_BYTES, NULL));
    else
        REQUIRE(!cuLaunchKernel(
            (CUfunction)&kernels[number % KERNELS], 1, 1, 1, 128, 1, 1, 0, NULL,
            (void *[]){number % 4 ? &words[0] : &weights[number % WEIGHTS], words}, NULL));
    other_work(3 * number + 2);
    return output;
}

void framework_free(CUdeviceptr tensor)
{
    if (pooled)
        REQUIRE(!cuMemFreeAsync(tensor, NULL));
    else
        c10_report((void *)tensor, -TENSOR_BYTES, 0, 0, (struct c10_device){C10_CUDA, 0});
    cache[cached++] = tensor;
}

void framework_wait(void)
{
    REQUIRE(!cuCtxSynchronize());
}
