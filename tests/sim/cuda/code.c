/* Where a kernel's code is, and the cubin that libcuda keeps of it, laid out as driver 580 does.
 * Each kernel gets a cubin of its own. If its PTX has a `.loc`, all of its code is on that line.
 */
#include "sim.h"

#include <elf.h>
#include <stdio.h>

#define FIRST_ADDRESS 0x7e00007ac000ULL
#define SLOTS 65536
#define ENTRY_POINT 0x10

enum section {
    STRINGS = 1,
    SYMBOLS,
    TEXT,
    LINES,
    RELOCATIONS,
    SECTIONS
};

#define SECTION_NAMES "\0.strtab\0.symtab\0.text\0.debug_line\0.rela.debug_line"

struct cubin {
    Elf64_Ehdr header;
    Elf64_Sym symbols[2];
    Elf64_Rela relocation;
    unsigned char rest[]; /* the lines, the strings, and the section headers */
};

/* The two structures between a function and its cubin. */
struct loaded {
    void *module[12], *image[5];
};

static bool taken[SLOTS];

/* The first `.loc` of the kernel, and the path of the `.file` that it names. */
static unsigned find_line(const char *ptx, const char *name, char path[static 256])
{
    const char *entry = parameter_list(ptx, name);
    const char *loc = entry ? strstr(entry, ".loc ") : NULL;
    char *rest;

    if (!loc || loc > strchrnul(entry, '}'))
        return 0;

    unsigned long file = strtoul(loc + strlen(".loc "), &rest, 10);
    unsigned long line = strtoul(rest, NULL, 10);
    for (const char *at = strstr(ptx, ".file "); at; at = strstr(rest, ".file "))
        if (strtoul(at + strlen(".file "), &rest, 10) == file &&
            sscanf(rest, " \"%255[^\"]", path) == 1)
            return (unsigned)line;
    return 0;
}

/* A DWARF 2 line table of one row. *address gets the offset of the address to relocate. */
static uint32_t write_lines(unsigned char *out, const char *path, unsigned line, uint64_t *address)
{
    static const unsigned char settings[] = {1, 1, 0xfb, 14, 10, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0};
    const unsigned char program[] = {
        0,
        9,
        2,
        0,
        0,
        0,
        0,
        0,
        0,
        0,
        0, /* set the address */
        3,
        ((line - 1) & 127) | 128,
        (line - 1) >> 7 & 63,
        1, /* advance the line, and add a row */
        9,
        CODE_BYTES & 255,
        CODE_BYTES >> 8,
        0,
        1,
        1, /* advance to the end, and end */
    };
    uint32_t header = sizeof settings + strlen(path) + 5, length = 6 + header + sizeof program;

    memcpy(out, &length, 4);
    out[4] = 2;
    memcpy(out + 6, &header, 4);
    memcpy(mempcpy(out + 10, settings, sizeof settings), path, strlen(path) + 1);
    memcpy(out + 10 + header, program, sizeof program);
    *address = 10 + header + 3;
    return 4 + length;
}

static struct cubin *make_cubin(const char *ptx, const char *name)
{
    char path[256];
    unsigned line = find_line(ptx, name, path);
    size_t lines = sizeof(struct cubin), strings = lines + 2 * sizeof path;
    size_t strings_size = sizeof SECTION_NAMES + strlen(name) + 1;
    size_t table = round_up(strings + strings_size, 8);
    struct cubin *cubin = sim_new(table + SECTIONS * sizeof(Elf64_Shdr));
    Elf64_Shdr *sections = (Elf64_Shdr *)((char *)cubin + table);

    cubin->header =
        (Elf64_Ehdr){.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                     .e_type = ET_EXEC,
                     .e_machine = CUBIN_MACHINE,
                     .e_version = EV_CURRENT,
                     .e_shoff = table,
                     .e_ehsize = sizeof(Elf64_Ehdr),
                     .e_shentsize = sizeof(Elf64_Shdr),
                     .e_shnum = line ? SECTIONS : LINES,
                     .e_shstrndx = STRINGS};
    cubin->symbols[1] = (Elf64_Sym){sizeof SECTION_NAMES,
                                    ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                                    ENTRY_POINT,
                                    TEXT,
                                    0,
                                    CODE_BYTES};
    memcpy(mempcpy((char *)cubin + strings, SECTION_NAMES, sizeof SECTION_NAMES), name,
           strlen(name) + 1);
    sections[STRINGS] = (Elf64_Shdr){1, SHT_STRTAB, .sh_offset = strings, .sh_size = strings_size};
    sections[SYMBOLS] = (Elf64_Shdr){9, SHT_SYMTAB, .sh_offset = offsetof(struct cubin, symbols),
                                     .sh_size = sizeof cubin->symbols, .sh_link = STRINGS};
    sections[TEXT] = (Elf64_Shdr){17, SHT_NOBITS, .sh_size = CODE_BYTES};
    if (!line)
        return cubin;
    cubin->relocation.r_info = ELF64_R_INFO(1, 2);
    sections[LINES] =
        (Elf64_Shdr){23, SHT_PROGBITS, .sh_offset = lines,
                     .sh_size = write_lines(cubin->rest, path, line, &cubin->relocation.r_offset)};
    sections[RELOCATIONS] = (Elf64_Shdr){35,
                                         SHT_RELA,
                                         .sh_offset = offsetof(struct cubin, relocation),
                                         .sh_size = sizeof cubin->relocation,
                                         .sh_link = SYMBOLS,
                                         .sh_info = LINES};
    return cubin;
}

void code_load(struct code *code, const char *ptx, const char *name)
{
    size_t slot = 0;

    while (taken[slot] && slot < SLOTS - 1)
        slot++;
    taken[slot] = true;
    code->address = FIRST_ADDRESS + slot * CODE_BYTES;
    if (settings.other_layout) {
        code->private[0x20 / 8] = 8;
        code->private[0x68 / 8] = settings.other_layout == 1 ? 0x100 : code->address + CODE_BYTES;
        return;
    }
    code->loaded = sim_new(sizeof *code->loaded);
    code->loaded->module[0x58 / 8] = code->loaded->image;
    code->loaded->image[0x20 / 8] = make_cubin(ptx, name);
    code->private[0x20 / 8] = (uintptr_t)code->loaded->module;
    code->private[0x68 / 8] = code->address;
}

void *code_relocated_cubin(uint64_t address, const char *ptx, const char *name, size_t *size)
{
    struct cubin *cubin = make_cubin(ptx, name);
    Elf64_Shdr *sections = (Elf64_Shdr *)((char *)cubin + cubin->header.e_shoff);

    sections[TEXT].sh_addr = cubin->symbols[1].st_value = address;
    if (cubin->relocation.r_offset)
        memcpy(cubin->rest + cubin->relocation.r_offset, &address, sizeof address);
    *size = cubin->header.e_shoff + cubin->header.e_shnum * sizeof *sections;
    return cubin;
}

bool code_is_loaded(uint64_t address)
{
    return taken[(address - FIRST_ADDRESS) / CODE_BYTES];
}

void code_unload(struct code *code)
{
    /* A plain memset before a free is optimised away, and old glibcs lack explicit_bzero. */
    void *(*volatile wipe)(void *, int, size_t) = memset;

    if (!code->address)
        return;
    taken[(code->address - FIRST_ADDRESS) / CODE_BYTES] = false;
    if (code->loaded) {
        free(code->loaded->image[0x20 / 8]);
        wipe(code->loaded, 0, sizeof *code->loaded);
    }
    free(code->loaded);
}
