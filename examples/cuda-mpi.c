/* An MPI job with a bug on one rank, which regrows its halo and goes on using the old pointer.
 * Build it with: mpicc -g -I$CUDA_HOME/include cuda-mpi.c -lcuda
 */
#include "cuda-kernels.h"

#include <mpi.h>

#define HALO ((size_t)32 << 20)

static CUdeviceptr make_halo(size_t size)
{
    CUdeviceptr halo;

    CHECK(cuMemAlloc(&halo, size));
    return halo;
}

static CUdeviceptr regrow(CUdeviceptr halo)
{
    CUdeviceptr larger = make_halo(2 * HALO);

    CHECK(cuMemFree(halo));
    return larger;
}

int main(int argc, char **argv)
{
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    use_device(0);

    CUfunction update = load_kernel("write_byte");
    CUdeviceptr halo = make_halo(HALO);

    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 2)
        regrow(halo);
    CHECK(launch(update, NULL, halo + 8192, 1));
    CHECK(cuCtxSynchronize());
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
