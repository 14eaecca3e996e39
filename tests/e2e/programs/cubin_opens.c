/* A preload that prints a line each time the command starts to search a cubin. */
#include <dlfcn.h>
#include <stdio.h>

void *elf_memory(char *bytes, size_t size);

void *elf_memory(char *bytes, size_t size)
{
    fputs("cubin opened\n", stderr);
    return ((__typeof__(&elf_memory))dlsym(RTLD_NEXT, "elf_memory"))(bytes, size);
}
