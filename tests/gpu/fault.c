/* Makes the GPU fault. Usage: fault KIND [no-wait]. Prints the address, and the driver's error. */
#include <string.h>
#include <unistd.h>

#include "faults.h"
#include "memory.h"

int main(int argc, char **argv)
{
    const struct planted_fault *fault = planted_faults;

    while (argc > 1 && fault->name && strcmp(fault->name, argv[1]) != 0)
        fault++;
    if (argc < 2 || !fault->name) {
        fprintf(stderr, "usage: fault KIND [no-wait], with a kind from faults.c\n");
        return 2;
    }

    use_device(0);
    printf("address %#llx\n", fault->plant());
    if (argc > 2) {
        sleep(2); /* other processes may have the GPU first */
    } else {
        printf("result %d\n", cuCtxSynchronize());
        printf("again %d\n", cuCtxSynchronize());
    }
    cuDevicePrimaryCtxRelease(0);
    return 0;
}
