/* A correct program: allocate host memory, have a kernel read it, free it, and repeat.
 * Some Intel drivers fault on it, because nothing makes that memory resident. */
#include "ze-common.h"

#include <string.h>

#define ROUNDS 4000
#define WORDS 1024
#define BYTES (WORDS * sizeof(uint32_t))

static const ze_host_mem_alloc_desc_t on_host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};

static uint32_t *make_input(const struct gpu *gpu, uint32_t round)
{
    uint32_t *input;

    CHECK(zeMemAllocHost(gpu->context, &on_host, BYTES, 0, (void **)&input));
    for (uint32_t i = 0; i < WORDS; i++)
        input[i] = round + i;
    return input;
}

int main(void)
{
    struct gpu gpu = open_gpu();
    ze_kernel_handle_t copy = find_kernel(&gpu, "copy_words");
    uint32_t *output;
    int wrong = 0;

    CHECK(zeMemAllocHost(gpu.context, &on_host, BYTES, 0, (void **)&output));
    CHECK(zeKernelSetArgumentValue(copy, 1, sizeof(void *), &output));
    for (uint32_t round = 0; round < ROUNDS; round++) {
        uint32_t *input = make_input(&gpu, round);

        CHECK(zeKernelSetArgumentValue(copy, 0, sizeof(void *), &input));
        run_kernel(&gpu, copy, WORDS);
        wrong += memcmp(input, output, BYTES) != 0;
        CHECK(zeMemFree(gpu.context, input));
    }
    printf("%d rounds, %d wrong\n", ROUNDS, wrong);

    CHECK(zeMemFree(gpu.context, output));
    CHECK(zeKernelDestroy(copy));
    close_gpu(&gpu);
    return wrong != 0;
}
