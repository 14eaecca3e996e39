#include "cli/binary.h"

#include "cli/command.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_NESTING 256 /* of debug entries */

/* Addresses that one compilation unit covers. */
struct span {
    Dwarf_Addr low, high;
    Dwarf_CU *unit;
};

struct fl_binary {
    Dwfl *session;
    Dwfl_Module *module;
    Dwarf_Addr bias; /* of the debug file, which may have been linked for another address */
    struct span *spans;
    size_t span_count;
};

/* The functions that hold an address: a real one, then those inlined into it. */
struct chain {
    Dwarf_Die functions[MAX_NESTING];
    size_t count;
};

static bool has_build_id(Dwfl_Module *module, const char *wanted)
{
    const unsigned char *bytes;
    GElf_Addr address;
    int size = dwfl_module_build_id(module, &bytes, &address);

    if (size <= 0 || strlen(wanted) != 2 * (size_t)size)
        return false;
    for (size_t i = 0; i < (size_t)size; i++) {
        char digits[3];

        snprintf(digits, sizeof digits, "%02x", bytes[i]);
        if (strncasecmp(digits, wanted + 2 * i, 2) != 0)
            return false;
    }
    return true;
}

/* libdw's own index is .debug_aranges, which clang does not write. */
static void index_units(struct fl_binary *binary)
{
    Dwarf *dwarf = dwfl_module_getdwarf(binary->module, &binary->bias);
    Dwarf_Addr base, low, high;
    Dwarf_Die top;

    for (Dwarf_CU *unit = NULL;
         dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &top, NULL) == 0;) {
        for (ptrdiff_t at = 0; (at = dwarf_ranges(&top, at, &base, &low, &high)) > 0;) {
            if (low == 0)
                continue; /* code that the linker dropped */
            binary->spans = fl_grow(binary->spans, binary->span_count, sizeof *binary->spans);
            binary->spans[binary->span_count++] = (struct span){low, high, unit};
        }
    }
}

struct fl_binary *fl_binary_open(const char *path, const char *build_id, uint64_t stamp)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct fl_binary *binary;
    struct stat status;

    if (fd < 0)
        return NULL;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        (!*build_id && fl_file_stamp(&status) != stamp)) {
        close(fd);
        return NULL;
    }
    /* Or libdw would send build ids to a server, and wait for it. It has no other switch. */
    unsetenv("DEBUGINFOD_URLS");
    binary = fl_need(calloc(1, sizeof *binary));
    binary->session = fl_need(dwfl_begin(&callbacks));
    binary->module = dwfl_report_elf(binary->session, path, path, fd, 0, true);
    dwfl_report_end(binary->session, NULL, NULL);
    if (!binary->module)
        close(fd);
    if (!binary->module || (*build_id && !has_build_id(binary->module, build_id))) {
        fl_binary_close(binary);
        return NULL;
    }
    /* No line of libc is the one to fix, and to unpack its debug file takes most of a report's
     * time. */
    if (strncmp(basename(path), "libc.so", strlen("libc.so")) != 0)
        index_units(binary);
    return binary;
}

void fl_binary_close(struct fl_binary *binary)
{
    dwfl_end(binary->session);
    free(binary->spans);
    free(binary);
}

static bool is_dropped(Dwarf_Die *entry)
{
    Dwarf_Addr low;

    return dwarf_lowpc(entry, &low) == 0 && low == 0;
}

/* Searches every entry, unlike dwarf_getscopes(): a lambda, an OpenMP region or a contained
 * procedure is described inside a function whose own addresses do not hold it.
 */
static bool find_functions(Dwarf_Die *parent, Dwarf_Addr address, struct chain *chain, int depth)
{
    Dwarf_Die entry;

    if (depth == MAX_NESTING || dwarf_child(parent, &entry) != 0)
        return false;
    do {
        int tag = dwarf_tag(&entry);
        bool holds = (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
                     dwarf_haspc(&entry, address) == 1 && !is_dropped(&entry);

        if (holds)
            chain->functions[chain->count++] = entry;
        if (find_functions(&entry, address, chain, depth + 1) || holds)
            return true;
    } while (dwarf_siblingof(&entry, &entry) == 0);
    return false;
}

static const char *string_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static bool number_of(Dwarf_Die *entry, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;

    return dwarf_formudata(dwarf_attr(entry, name, &attribute), number) == 0;
}

static bool is_mangled(const char *name)
{
    return name && strncmp(name, "_Z", 2) == 0;
}

/* A mangled name holds the namespace and class, which the plain one lacks. */
static const char *function_name(Dwarf_Die *function, const char *symbol)
{
    const char *linkage = string_of(function, DW_AT_linkage_name);
    const char *plain = string_of(function, DW_AT_name);

    if (!linkage)
        linkage = string_of(function, DW_AT_MIPS_linkage_name);
    if (is_mangled(linkage))
        return linkage;
    return plain && !is_mangled(symbol) ? plain : symbol;
}

/* The nearest symbol of a stripped library is often another function's, so it must hold it. */
static const char *symbol_at(struct fl_binary *binary, uint64_t address)
{
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name =
        dwfl_module_addrinfo(binary->module, address, &offset, &symbol, NULL, NULL, NULL);

    return name && offset < symbol.st_size ? name : NULL;
}

/* A build outside its source tree gives paths like build/../src/a.c. */
static char *without_dot_dot(char *path)
{
    char *direct = path && *path == '/' && strstr(path, "/../") ? realpath(path, NULL) : NULL;

    if (direct)
        free(path);
    return direct ? direct : path;
}

/* Copies the strings of `where`, whose file may be relative to the compiler's folder. */
static struct fl_location copy_location(struct fl_location where, const char *folder)
{
    struct fl_location copy = {.line = where.file ? where.line : 0};
    const char *name = where.function;

    /* Without a symbol's version, or a suffix like ".cold" that the optimiser added. */
    if (name)
        copy.function = fl_need(strndup(name, strcspn(name, is_mangled(name) ? "@." : "@")));
    if (where.file && *where.file != '/' && folder && *folder == '/')
        copy.file = fl_format("%s/%s", folder, where.file);
    else if (where.file)
        copy.file = fl_format("%s", where.file);
    copy.file = without_dot_dot((char *)copy.file);
    return copy;
}

static struct fl_location line_at(Dwarf_Die *unit, Dwarf_Addr address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;

    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct fl_location){0};
    return (struct fl_location){.file = dwarf_linesrc(row, NULL, NULL), .line = (uint32_t)line};
}

static struct fl_location call_site(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Files *files;
    Dwarf_Word file, line;

    if (!number_of(inlined, DW_AT_call_file, &file) ||
        !number_of(inlined, DW_AT_call_line, &line) || dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return (struct fl_location){0};
    return (struct fl_location){.file = dwarf_filesrc(files, file, NULL, NULL),
                                .line = (uint32_t)line};
}

static size_t locate_in_unit(Dwarf_CU *unit, Dwarf_Addr address, const char *symbol,
                             struct fl_location *locations)
{
    struct chain chain = {.count = 0};
    struct fl_location where;
    Dwarf_Die top, split;
    const char *folder;
    size_t count = 0;

    if (dwarf_cu_info(unit, NULL, NULL, &top, &split, NULL, NULL, NULL) != 0)
        return 0;
    folder = string_of(&top, DW_AT_comp_dir);
    where = line_at(&top, address);
    find_functions(split.addr ? &split : &top, address, &chain, 0);
    for (size_t i = chain.count; i-- > 1;) {
        where.function = function_name(&chain.functions[i], NULL);
        /* Templates inline deeply. Keep the outer ones, which are the user's own. */
        if (i < FL_MAX_INLINED)
            locations[count++] = copy_location(where, folder);
        where = call_site(&top, &chain.functions[i]);
    }
    where.function = chain.count ? function_name(&chain.functions[0], symbol) : symbol;
    if (where.function || where.file)
        locations[count++] = copy_location(where, folder);
    return count;
}

size_t fl_binary_locate(struct fl_binary *binary, uint64_t address, struct fl_location *locations)
{
    const char *symbol = symbol_at(binary, address);
    Dwarf_Addr debug_address = address - binary->bias;

    for (size_t i = 0; i < binary->span_count; i++)
        if (debug_address >= binary->spans[i].low && debug_address < binary->spans[i].high)
            return locate_in_unit(binary->spans[i].unit, debug_address, symbol, locations);
    locations[0] = copy_location((struct fl_location){.function = symbol}, NULL);
    return symbol != NULL;
}
