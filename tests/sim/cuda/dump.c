/* The core dump of a kernel's fault, as cudacoredump.h documents it for driver 580, without memory
 * or registers. The last warp of the grid's last block faults.
 */
#include "sim.h"

#include <elf.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_NAME "core_%t_%h_%p.nvcudmp"
#define WARP 32
#define GRID_ID 7
#define ILLEGAL_ADDRESS 14

/* Sections in their order in the file, after the null one. */
enum {
    NAMES = 1,
    STRINGS,
    DEVICE_TABLE,
    CONTEXT_TABLE,
    MODULE_TABLE,
    CUBIN,
    GRID_TABLE,
    GRID_PARAMETERS,
    SM_TABLE,
    BLOCK_TABLE,
    WARP_TABLE,
    LANE_TABLE,
    SECTIONS
};

static const char names[] = "\0.shstrtab\0.strtab\0.cudbg";
static const char strings[] = "\0Simulated GPU\0GH100\0sm_90";

struct dump {
    FILE *file;
    Elf64_Shdr sections[SECTIONS];
    size_t count;
};

/* Entries are written as 32-bit words, so that nothing is shared with the reader. */
#define WIDE(value) (uint32_t)(value), (uint32_t)((uint64_t)(value) >> 32)
#define XYZ(array) (array)[0], (array)[1], (array)[2]

static void add(struct dump *dump, uint32_t type, uint32_t parent, const void *bytes, size_t size,
                size_t entry_size)
{
    while (ftell(dump->file) % 8)
        fputc(0, dump->file);
    dump->sections[dump->count] = (Elf64_Shdr){.sh_name = dump->count == NAMES     ? 1
                                                          : dump->count == STRINGS ? 11
                                                                                   : 19,
                                               .sh_type = type,
                                               .sh_offset = ftell(dump->file),
                                               .sh_size = size,
                                               .sh_link = parent,
                                               .sh_entsize = entry_size};
    dump->count++;
    fwrite(bytes, 1, size, dump->file);
}

#define ADD_ENTRY(dump, type, parent, size, ...) \
    add(dump, SHT_LOUSER + (type), parent, (uint32_t[(size) / 4]){__VA_ARGS__}, size, size)

static void add_warp(struct dump *dump, uint64_t pc, const uint32_t grid[3],
                     const uint32_t block[3])
{
    uint32_t threads = block[0] * block[1] * block[2], first = (threads - 1) / WARP * WARP;
    uint32_t count = threads - first, mask = UINT32_MAX >> (WARP - count), lanes[WARP][14];

    ADD_ENTRY(dump, 13, SM_TABLE, 56, WIDE(GRID_ID), grid[0] - 1, grid[1] - 1, grid[2] - 1);
    ADD_ENTRY(dump, 14, BLOCK_TABLE, 64, WIDE(pc), 0, mask, mask, 0, 1);
    for (uint32_t lane = 0, thread = first; lane < count; lane++, thread++) {
        uint32_t index[3] = {thread % block[0], thread / block[0] % block[1],
                             thread / block[0] / block[1]};
        uint32_t entry[14] = {WIDE(pc), WIDE(FAULTING_OFFSET), lane, XYZ(index), ILLEGAL_ADDRESS};

        memcpy(lanes[lane], entry, sizeof entry);
    }
    add(dump, SHT_LOUSER + 15, WARP_TABLE, lanes, count * sizeof *lanes, sizeof *lanes);
}

static void add_sections(struct dump *dump, CUcontext context)
{
    const struct launch *launch = context->faulted;
    const CUDA_KERNEL_NODE_PARAMS_v2 *params = &launch->params;
    const uint32_t grid[] = {params->gridDimX, params->gridDimY, params->gridDimZ};
    const uint32_t block[] = {params->blockDimX, params->blockDimY, params->blockDimZ};
    uint64_t entry = context->pc - FAULTING_OFFSET;
    size_t size;
    void *cubin = launch_relocated_cubin(launch, &size);

    add(dump, SHT_STRTAB, 0, names, sizeof names, 0);
    add(dump, SHT_STRTAB, 0, strings, sizeof strings, 0);
    ADD_ENTRY(dump, 9, 0, 88, WIDE(1), WIDE(15), WIDE(21), 0, 0, 0, 1, 64, WARP, 255, 8, 9, 0, 16);
    ADD_ENTRY(dump, 10, DEVICE_TABLE, 40, WIDE((uintptr_t)context));
    ADD_ENTRY(dump, 16, CONTEXT_TABLE, 8, WIDE(1));
    add(dump, SHT_LOUSER + 7, MODULE_TABLE, cubin, size, 0);
    ADD_ENTRY(dump, 12, DEVICE_TABLE, 136, WIDE(GRID_ID), WIDE((uintptr_t)context), WIDE(0),
              WIDE(entry), WIDE(1), WIDE(0), WIDE(0x210), 2, 0, 2, 0, XYZ(grid), XYZ(block));
    add(dump, SHT_LOUSER + 18, GRID_TABLE, launch->arguments, launch->size, 0);
    ADD_ENTRY(dump, 11, DEVICE_TABLE, 48, 0, 0, ILLEGAL_ADDRESS, 1, WIDE(context->pc));
    if (!settings.warp_ends)
        add_warp(dump, context->pc, grid, block);
    free(cubin);
}

static FILE *create(const char *name)
{
    char *path, host[256] = "";
    size_t size;
    FILE *file = open_memstream(&path, &size);

    gethostname(host, sizeof host - 1);
    for (; *name; name++) {
        if (strncmp(name, "%h", 2) == 0)
            fputs(host, file), name++;
        else if (name[0] == '%' && name[1] && strchr("pt", name[1]))
            fprintf(file, "%ld", *++name == 'p' ? (long)getpid() : (long)time(NULL));
        else
            fputc(*name, file);
    }
    fclose(file);
    file = fopen(path, "we");
    free(path);
    return file;
}

static int dumps_written;

int sim_cuda_dumps_written(void)
{
    return dumps_written;
}

bool dump_write(CUcontext context)
{
    static char padding[1 << 16];
    struct dump dump = {create(*context->dump.file ? context->dump.file : DEFAULT_NAME),
                        .count = 1};
    Elf64_Ehdr header = {
        .e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT, 0x33, 7},
        .e_type = ET_CORE,
        .e_machine = CUBIN_MACHINE,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof header,
        .e_shentsize = sizeof *dump.sections,
        .e_shstrndx = NAMES};

    if (!dump.file)
        return false;
    fwrite(&header, sizeof header, 1, dump.file);
    if (context->faulted && code_is_loaded(context->pc))
        add_sections(&dump, context);
    for (size_t added = 0; added < settings.dump_padding; added += sizeof padding)
        fwrite(padding, sizeof padding, 1, dump.file);
    header.e_shoff = round_up(ftell(dump.file), 8);
    header.e_shnum = dump.count;
    fseek(dump.file, (long)header.e_shoff, SEEK_SET);
    fwrite(dump.sections, sizeof *dump.sections, dump.count, dump.file);
    rewind(dump.file);
    fwrite(&header, sizeof header, 1, dump.file);
    fflush(dump.file);
    if (settings.dump_limit && ftruncate(fileno(dump.file), (off_t)settings.dump_limit) != 0)
        abort();
    fclose(dump.file);
    dumps_written++;
    return true;
}
