#include "cli/dump/dump.h"

#include "cli/command.h"
#include "cli/cubin/cubin.h"
#include "cli/dump/tables.h"
#include "record/dump.h"

#include <stdlib.h>

/* An entry of a table. Section 0 stands for none. */
struct place {
    size_t section, index;
};

struct reader {
    Elf *elf;
    bool cut; /* a section lies past the end of the file */
    struct fl_dump_answer answer;
    struct fl_text *text; /* has room for the answer, and then what that refers to */
    uint64_t grid_entry;  /* the address of the kernel whose warp has stopped, or 0 */
};

static Elf64_Shdr header_of(const struct reader *reader, size_t section)
{
    const Elf64_Shdr *header = elf64_getshdr(elf_getscn(reader->elf, section));

    return header ? *header : (Elf64_Shdr){0};
}

static Elf_Data data_of(struct reader *reader, size_t section)
{
    const Elf_Data *data = elf_rawdata(elf_getscn(reader->elf, section), NULL);

    reader->cut |= !data;
    return data && data->d_buf ? *data : (Elf_Data){0};
}

/* The first section of that type after this one, or 0. */
static size_t next_section(const struct reader *reader, size_t section, uint32_t type)
{
    while (elf_getscn(reader->elf, ++section))
        if (header_of(reader, section).sh_type == type)
            return section;
    return 0;
}

static struct place parent_of(const struct reader *reader, size_t section)
{
    Elf64_Shdr header = header_of(reader, section);

    return (struct place){header.sh_link, header.sh_info};
}

static size_t child_of(const struct reader *reader, struct place parent, uint32_t type)
{
    size_t section = 0;

    while ((section = next_section(reader, section, type))) {
        struct place place = parent_of(reader, section);

        if (place.section == parent.section && place.index == parent.index)
            break;
    }
    return section;
}

/* The fields that an older driver lacks read as 0. */
static bool read_entry(struct reader *reader, uint32_t type, struct place place, void *entry,
                       size_t size)
{
    Elf64_Shdr header = header_of(reader, place.section);
    Elf_Data data;

    memset(entry, 0, size);
    if (header.sh_type != type || !header.sh_entsize)
        return false;
    data = data_of(reader, place.section);
    if (!data.d_buf || place.index >= data.d_size / header.sh_entsize)
        return false;
    memcpy(entry, (char *)data.d_buf + place.index * header.sh_entsize,
           fl_min(size, header.sh_entsize));
    return true;
}

static fl_ref add_bytes(struct reader *reader, const void *bytes, size_t size)
{
    size_t start = reader->text->length;

    fl_text_raw(reader->text, bytes, size);
    return (fl_ref)start;
}

static fl_ref add_string(struct reader *reader, const char *string)
{
    return string ? add_bytes(reader, string, strlen(string) + 1) : 0;
}

/* The driver marks every active lane of the warp, and not the guilty one. */
static void read_threads(struct reader *reader, struct place warp, uint32_t active)
{
    struct fl_clue *clue = &reader->answer.clue;
    struct place place = {child_of(reader, warp, LANES), 0};

    for (struct lane lane; read_entry(reader, LANES, place, &lane, sizeof lane); place.index++) {
        if (!(active >> lane.id % 32 & 1))
            continue;
        for (size_t i = 0; i < 3; i++) {
            clue->thread[i] = clue->has_threads ? clue->thread[i] : lane.thread[i];
            clue->last_thread[i] = (uint16_t)lane.thread[i];
        }
        clue->has_threads = true;
    }
}

/* A grid's id counts only on its own device. */
static void read_launch(struct reader *reader, struct place device, uint64_t id)
{
    struct fl_dump_launch *launch = &reader->answer.launch;
    struct place place = {child_of(reader, device, GRIDS), 0};

    for (struct grid grid; read_entry(reader, GRIDS, place, &grid, sizeof grid); place.index++) {
        size_t parameters;

        if (grid.id != id)
            continue;
        reader->grid_entry = grid.entry;
        memcpy(launch->grid, grid.size, sizeof launch->grid);
        memcpy(launch->group, grid.block_size, sizeof launch->group);
        parameters = child_of(reader, place, PARAMETERS);
        if (parameters) {
            Elf_Data data = data_of(reader, parameters);

            launch->parameters = data.d_buf ? add_bytes(reader, data.d_buf, data.d_size) : 0;
            launch->parameters_size = (uint32_t)data.d_size;
        }
        return;
    }
}

static bool find_stopped_warp(struct reader *reader, struct place *place, struct warp *warp)
{
    for (; read_entry(reader, WARPS, *place, warp, sizeof *warp); place->index++)
        if (warp->has_error_pc)
            return true;
    return false;
}

/* A table of warps is one thread block's. If two launches faulted at once, the page that the report
 * names may be either's, so neither is singled out.
 */
static void read_warps(struct reader *reader)
{
    struct fl_clue *clue = &reader->answer.clue;
    struct place device = {0};
    uint64_t grid_id = 0;

    for (size_t table = 0; (table = next_section(reader, table, WARPS));) {
        struct place place = {table, 0}, owner = parent_of(reader, table);
        struct place its_device = parent_of(reader, parent_of(reader, owner.section).section);
        struct thread_block block;
        struct warp warp;

        if (!find_stopped_warp(reader, &place, &warp) ||
            !read_entry(reader, THREAD_BLOCKS, owner, &block, sizeof block))
            continue;
        if (!clue->thread_blocks) {
            reader->answer.pc = warp.error_pc;
            device = its_device;
            grid_id = block.grid_id;
            memcpy(clue->block, block.index, sizeof clue->block);
            read_threads(reader, place, warp.active_lanes);
        } else if (block.grid_id != grid_id || its_device.index != device.index) {
            *clue = (struct fl_clue){.source = clue->source};
            return;
        }
        clue->thread_blocks += clue->thread_blocks < UINT16_MAX;
    }
    if (clue->thread_blocks)
        read_launch(reader, device, grid_id);
}

/* A warp that ended right after its store leaves only this. Its launch may have ended too, so the
 * grid that is running proves nothing.
 */
static void read_multiprocessors(struct reader *reader)
{
    for (size_t table = 0; (table = next_section(reader, table, MULTIPROCESSORS));) {
        struct multiprocessor entry;

        for (struct place place = {table, 0};
             read_entry(reader, MULTIPROCESSORS, place, &entry, sizeof entry); place.index++) {
            if (!entry.has_error_pc)
                continue;
            reader->answer.pc = reader->answer.pc ?: entry.error_pc;
            /* That may be another kernel's instruction. */
            reader->answer.clue.certain &= entry.error_pc == reader->answer.pc;
        }
    }
}

/* The caller frees the answer. */
static struct fl_cubin_answer locate(struct reader *reader, uint64_t address)
{
    struct fl_cubin_answer found = {0};

    for (size_t at = 0; !found.size && (at = next_section(reader, at, RELOCATED_CUBIN));) {
        Elf_Data data = data_of(reader, at);
        char *copy =
            data.d_buf ? memcpy(fl_need(malloc(data.d_size)), data.d_buf, data.d_size) : NULL;

        if (copy)
            found = fl_cubin_locate_loaded(copy, data.d_size, address);
        free(copy);
    }
    return found;
}

/* A function that was compiled apart from its kernel has code of its own, perhaps in another cubin.
 */
static void read_code(struct reader *reader)
{
    struct fl_clue *clue = &reader->answer.clue;
    struct fl_cubin_answer code = locate(reader, reader->answer.pc);
    bool is_apart = reader->grid_entry && reader->grid_entry - code.start >= code.size;
    struct fl_cubin_answer apart =
        is_apart ? locate(reader, reader->grid_entry) : (struct fl_cubin_answer){0};
    const struct fl_cubin_answer *launched = is_apart ? &apart : &code;

    if (!code.function && !code.is_kernel)
        code.function = fl_cubin_demangle(code.symbol);
    clue->kernel = add_string(reader, launched->is_kernel ? launched->symbol : NULL);
    clue->function = add_string(reader, code.function);
    clue->file = add_string(reader, code.file);
    clue->line = code.line;
    fl_cubin_answer_free(&code);
    fl_cubin_answer_free(&apart);
}

/* NULL if the answer stands, and else why not. */
static const char *read_dump(struct reader *reader)
{
    const Elf64_Ehdr *header = elf64_getehdr(reader->elf);

    if (!header || header->e_type != ET_CORE || header->e_machine != FL_EM_CUDA)
        return "it is empty, compressed or no CUDA core dump";
    reader->answer.clue = (struct fl_clue){.source = FL_CLUE_INSTRUCTION, .certain = true};
    read_warps(reader);
    if (!reader->answer.pc)
        read_multiprocessors(reader);
    if (reader->answer.pc)
        read_code(reader);
    if (reader->cut || !elf_getscn(reader->elf, 1))
        return "it was cut short";
    if (!reader->answer.pc)
        return "it has no faulting instruction";
    return reader->answer.clue.kernel ? NULL : "it does not tell which kernel was running";
}

void fl_dump_fail(const char *reason, struct fl_text *answer)
{
    struct fl_dump_answer failed = {.failure = sizeof failed};

    fl_text_raw(answer, (const char *)&failed, sizeof failed);
    fl_text_raw(answer, reason, strlen(reason) + 1);
}

void fl_dump_read(Elf *dump, struct fl_text *answer)
{
    struct reader reader = {.elf = dump, .text = answer};
    const char *failure;

    add_bytes(&reader, &reader.answer, sizeof reader.answer);
    failure = read_dump(&reader);
    memcpy(fl_need_text(answer), &reader.answer, sizeof reader.answer);
    if (failure) {
        fl_text_free(answer);
        fl_dump_fail(failure, answer);
    }
}
