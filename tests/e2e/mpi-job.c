/* An MPI job in which one rank's kernel writes to freed memory, while the others wait for it. */
#include "../../examples/ze-common.h"

#include <mpi.h>

#define BYTES ((size_t)64 << 20)
#define BAD_RANK 2

static void *build_table(const struct gpu *gpu)
{
    ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *table;

    CHECK(zeMemAllocDevice(gpu->context, &desc, BYTES, 0, gpu->device, &table));
    return table;
}

int main(int argc, char **argv)
{
    struct gpu gpu = open_gpu();
    ze_kernel_handle_t update = find_kernel(&gpu, "write_indirect");
    void *table = build_table(&gpu);
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    CHECK(zeKernelSetArgumentValue(update, 0, sizeof table, &table));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == BAD_RANK) {
        CHECK(zeMemFree(gpu.context, table));
        run_kernel(&gpu, update, 1);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
