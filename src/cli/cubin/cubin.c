#include "cli/cubin/cubin.h"

#include "cli/command.h"
#include "cli/symbolizer.h"

#include <elfutils/libdw.h>
#include <elfutils/version.h>
#include <fnmatch.h>
#include <gelf.h>
#include <stdlib.h>

/* In a cubin every kernel's lines start at 0, so all but the wanted sequence are moved up here.
 * That one has to come first: an inlined row gives its caller's number in their sequence, and libdw
 * looks that up in the whole sorted table.
 */
#define OUT_OF_THE_WAY (UINT64_C(1) << 40)

/* The instruction that starts a sequence of lines; a 64-bit address follows. */
static const char set_address[] = {0, 9, 2};

#define MAX_INLINING 256
#define ENTRY_POINT 0x10 /* in a symbol's st_other: it can be launched */

struct cubin {
    char *bytes;
    size_t size;
    Elf *elf;
    Elf_Data *symbols;
    size_t names; /* the section of the symbols' names */
    bool loaded;  /* so its symbols and lines have the device's addresses */
    GElf_Sym kernel;
    uint64_t address; /* of the instruction, in the kernel's section or on the device */

    /* The sequence that starts nearest below it, which is moved to 0. */
    char *sequence;
    uint64_t sequence_start;
};

/* Code that is inlined from these is not the user's to fix. */
static const char *const library_patterns[] = {
    "*/site-packages/*",   "*/dist-packages/*",       "/usr/include/*",   "*/targets/*/include/*",
    "*/bin/../*include/*", "*/cuda-[0-9]*/include/*", "*/cuda/include/*",
};

static bool is_library(const char *file)
{
    for (size_t i = 0; i < FL_COUNT(library_patterns); i++)
        if (fnmatch(library_patterns[i], file, 0) == 0)
            return true;
    return false;
}

static char *copy_of(const char *string)
{
    return string ? fl_need(strdup(string)) : NULL;
}

static void find_symbols(struct cubin *cubin)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(cubin->elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB) {
            cubin->symbols = elf_getdata(section, NULL);
            cubin->names = header.sh_link;
        }
    }
}

/* By its name, or else by the instruction's address. Returns the name. */
static const char *find_kernel(struct cubin *cubin, const char *wanted)
{
    GElf_Sym *symbol = &cubin->kernel;

    for (int i = 0; gelf_getsym(cubin->symbols, i, symbol); i++) {
        const char *name = elf_strptr(cubin->elf, cubin->names, symbol->st_name);

        if (name && GELF_ST_TYPE(symbol->st_info) == STT_FUNC &&
            (wanted ? strcmp(name, wanted) == 0
                    : *name != '$' && cubin->address - symbol->st_value < symbol->st_size))
            return name;
    }
    return NULL;
}

/* A function that is not inlined is copied behind its kernel, and named $KERNEL$FUNCTION. */
static const char *find_callee(const struct cubin *cubin)
{
    GElf_Sym symbol;

    for (int i = 0; gelf_getsym(cubin->symbols, i, &symbol); i++) {
        const char *name = elf_strptr(cubin->elf, cubin->names, symbol.st_name);

        if (name && *name == '$' && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
            symbol.st_shndx == cubin->kernel.st_shndx &&
            cubin->address - symbol.st_value < symbol.st_size)
            return strrchr(name, '$') + 1;
    }
    return NULL;
}

/* Older cubins keep the addend in the place itself. */
static bool get_relocation(Elf_Data *data, bool has_addend, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;

    if (has_addend)
        return gelf_getrela(data, index, relocation);
    if (!gelf_getrel(data, index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

/* Each sequence of lines starts with an address, whose relocation says whose lines they are. */
static void move_sequences(struct cubin *cubin, Elf_Data *relocations, bool has_addend,
                           const GElf_Shdr *lines)
{
    GElf_Rela relocation;
    GElf_Sym symbol;
    uint64_t start;

    if (lines->sh_offset > cubin->size || lines->sh_size > cubin->size - lines->sh_offset ||
        lines->sh_size < sizeof start)
        return;
    for (int i = 0; get_relocation(relocations, has_addend, i, &relocation); i++) {
        char *place;

        if (relocation.r_offset < sizeof set_address ||
            relocation.r_offset > lines->sh_size - sizeof start ||
            !gelf_getsym(cubin->symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
            continue;
        place = cubin->bytes + lines->sh_offset + relocation.r_offset;
        if (memcmp(place - sizeof set_address, set_address, sizeof set_address) != 0)
            continue;
        memcpy(&start, place, sizeof start);
        if (has_addend || !cubin->loaded)
            start = symbol.st_value + (has_addend ? (uint64_t)relocation.r_addend : start);
        memcpy(place, &(uint64_t){OUT_OF_THE_WAY}, sizeof start);
        if (symbol.st_shndx == cubin->kernel.st_shndx && start <= cubin->address &&
            start >= cubin->sequence_start) {
            cubin->sequence = place;
            cubin->sequence_start = start;
        }
    }
}

static void relocate(struct cubin *cubin)
{
    GElf_Shdr header, target;
    size_t section_names = 0;

    elf_getshdrstrndx(cubin->elf, &section_names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(cubin->elf, section));) {
        const char *name;

        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_RELA && header.sh_type != SHT_REL) ||
            !gelf_getshdr(elf_getscn(cubin->elf, header.sh_info), &target))
            continue;
        name = elf_strptr(cubin->elf, section_names, target.sh_name);
        if (name && strcmp(name, ".debug_line") == 0)
            move_sequences(cubin, elf_getdata(section, NULL), header.sh_type == SHT_RELA, &target);
    }
    if (cubin->sequence)
        memset(cubin->sequence, 0, sizeof cubin->sequence_start);
}

/* The rows are sorted. Of several at one address, the last is the most deeply inlined. */
static Dwarf_Line *row_at(Dwarf_Lines *rows, size_t count, uint64_t address)
{
    Dwarf_Line *found = NULL;
    size_t sequences = 0;

    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        Dwarf_Addr start;
        bool ends;

        if (dwarf_lineaddr(row, &start) || dwarf_lineendsequence(row, &ends) ||
            start >= OUT_OF_THE_WAY)
            break;
        sequences += ends;
        if (start <= address)
            found = ends ? NULL : row;
    }
    /* A sequence without a relocation has stayed among ours, and no row can be trusted. */
    return sequences == 1 ? found : NULL;
}

#if _ELFUTILS_PREREQ(0, 186)
#define inlined_at dwarf_linecontext
#define inlined_function dwarf_linefunctionname
#else
#define inlined_at(rows, row) NULL
#define inlined_function(dwarf, row) NULL
#endif

/* The innermost line that is the user's; or the outermost, if all of them are a library's. */
static Dwarf_Line *leave_libraries(Dwarf_Lines *rows FL_UNUSED, Dwarf_Line *row)
{
    for (int depth = 0; depth < MAX_INLINING; depth++) {
        const char *file = dwarf_linesrc(row, NULL, NULL);
        Dwarf_Line *caller = inlined_at(rows, row);

        if (!caller || (file && !is_library(file)))
            break;
        row = caller;
    }
    return row;
}

char *fl_cubin_demangle(const char *symbol)
{
    struct fl_location names[FL_MAX_INLINED] = {{0}};
    struct fl_resolver *symbolizer;
    char *name;

    if (!symbol)
        return NULL;
    symbolizer = fl_symbolizer_new();
    fl_symbolizer_kernel(symbolizer, symbol, names);
    name = copy_of(names->function);
    fl_symbolizer_free(symbolizer);
    return name;
}

static void find_line(const struct cubin *cubin, struct fl_cubin_answer *answer)
{
    Dwarf *dwarf = dwarf_begin_elf(cubin->elf, DWARF_C_READ, NULL);
    Dwarf_Line *row = NULL;
    Dwarf_Lines *rows = NULL;
    Dwarf_CU *unit = NULL;
    size_t count;
    int line;

    for (Dwarf_Off at = 0;
         dwarf && !row && dwarf_next_lines(dwarf, at, &at, &unit, NULL, NULL, &rows, &count) == 0;)
        row = row_at(rows, count, cubin->address - cubin->sequence_start);
    row = row ? leave_libraries(rows, row) : NULL;
    if (row && dwarf_lineno(row, &line) == 0 && line > 0) {
        const char *inlined = inlined_function(dwarf, row);

        answer->function = fl_cubin_demangle(inlined ? inlined : find_callee(cubin));
        answer->file = copy_of(dwarf_linesrc(row, NULL, NULL));
        answer->line = (unsigned)line;
    }
    dwarf_end(dwarf);
}

static struct fl_cubin_answer locate(struct cubin *cubin, const char *kernel, uint64_t offset)
{
    struct fl_cubin_answer answer = {0};

    elf_version(EV_CURRENT);
    cubin->elf = elf_memory(cubin->bytes, cubin->size);
    find_symbols(cubin);
    answer.symbol = copy_of(find_kernel(cubin, kernel));
    answer.start = answer.symbol ? cubin->kernel.st_value : 0;
    answer.size = answer.symbol ? cubin->kernel.st_size : 0;
    answer.is_kernel = answer.symbol && (cubin->kernel.st_other & ENTRY_POINT);
    if (kernel)
        cubin->address = cubin->kernel.st_value + offset;
    if (offset < answer.size)
        relocate(cubin);
    if (cubin->sequence)
        find_line(cubin, &answer);
    elf_end(cubin->elf);
    return answer;
}

struct fl_cubin_answer fl_cubin_locate(char *bytes, size_t size, const char *kernel,
                                       uint64_t offset)
{
    return locate(&(struct cubin){.bytes = bytes, .size = size}, kernel, offset);
}

struct fl_cubin_answer fl_cubin_locate_loaded(char *bytes, size_t size, uint64_t address)
{
    return locate(&(struct cubin){.bytes = bytes, .size = size, .loaded = true, .address = address},
                  NULL, 0);
}

void fl_cubin_answer_free(struct fl_cubin_answer *answer)
{
    free(answer->symbol);
    free(answer->function);
    free(answer->file);
}
