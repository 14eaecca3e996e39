#include "process/image.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HIDDEN_VERSION 0x8000

static pthread_rwlock_t walks = PTHREAD_RWLOCK_INITIALIZER;

static void stop_walks(void)
{
    pthread_rwlock_wrlock(&walks);
}

static void resume_walks(void)
{
    pthread_rwlock_unlock(&walks);
}

static void reset_walks(void)
{
    walks = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}

void fl_images_guard_fork(void)
{
    static bool guarded; /* children inherit the handlers */

    if (!guarded)
        pthread_atfork(stop_walks, resume_walks, reset_walks);
    guarded = true;
}

struct walk {
    bool (*visit)(const struct fl_image *image, void *data);
    void *data;
};

static int visit_loaded(struct dl_phdr_info *info, size_t size FL_UNUSED, void *data)
{
    const struct walk *walk = data;
    struct fl_image image = {.path = info->dlpi_name ? info->dlpi_name : "",
                             .bias = info->dlpi_addr,
                             .start = UINTPTR_MAX,
                             .segments = info->dlpi_phdr,
                             .segment_count = info->dlpi_phnum};

    for (const Elf64_Phdr *at = image.segments; at < image.segments + image.segment_count; at++) {
        if (at->p_type == PT_LOAD) {
            image.start = fl_min(image.start, image.bias + at->p_vaddr);
            image.end = fl_max(image.end, image.bias + at->p_vaddr + at->p_memsz);
        }
    }
    return walk->visit(&image, walk->data);
}

static bool iterate(int (*callback)(struct dl_phdr_info *info, size_t size, void *data), void *data)
{
    /* It fails only inside a fork handler, on the thread that holds it. */
    bool locked = pthread_rwlock_rdlock(&walks) == 0;
    bool found = dl_iterate_phdr(callback, data);

    if (locked)
        pthread_rwlock_unlock(&walks);
    return found;
}

bool fl_images_find(bool (*visit)(const struct fl_image *image, void *data), void *data)
{
    return iterate(visit_loaded, &(struct walk){visit, data});
}

static int read_epoch(struct dl_phdr_info *info, size_t size FL_UNUSED, void *epoch)
{
    *(uint64_t *)epoch = info->dlpi_adds + info->dlpi_subs;
    return 1;
}

uint64_t fl_images_epoch(void)
{
    uint64_t epoch = 0;

    iterate(read_epoch, &epoch);
    return epoch;
}

struct search {
    const void *address;
    const char *name;
    void *found;
};

/* Not by start and end: the kernel leaves holes in the program and in the dynamic linker, and
 * libraries get loaded there.
 */
static const Elf64_Phdr *segment_at(const struct fl_image *image, const void *address)
{
    for (const Elf64_Phdr *at = image->segments; at < image->segments + image->segment_count; at++)
        if (at->p_type == PT_LOAD && (uintptr_t)address - image->bias - at->p_vaddr < at->p_memsz)
            return at;
    return NULL;
}

static bool copy_holder(const struct fl_image *image, void *data)
{
    struct search *search = data;

    if (!segment_at(image, search->address))
        return false;
    *(struct fl_image *)search->found = *image;
    return true;
}

bool fl_image_at(const void *address, struct fl_image *image)
{
    return fl_images_find(copy_holder, &(struct search){.address = address, .found = image});
}

static bool copy_if_named(const struct fl_image *image, void *data)
{
    struct search *search = data;

    *(struct fl_image *)search->found = *image;
    return fl_image_is(image, search->name);
}

bool fl_image_named(const char *prefix, struct fl_image *image)
{
    return fl_images_find(copy_if_named, &(struct search){.name = prefix, .found = image});
}

static bool find_definition(const struct fl_image *image, void *data)
{
    struct search *search = data;

    if (!search->address)
        search->found = fl_image_symbol(image, search->name);
    else if (segment_at(image, search->address))
        search->address = NULL;
    return search->found;
}

void *fl_images_symbol(const void *after, const char *name)
{
    struct search search = {.address = after, .name = name};

    fl_images_find(find_definition, &search);
    return search.found;
}

struct order {
    const void *first, *second;
    bool precedes;
};

static bool find_either(const struct fl_image *image, void *data)
{
    struct order *order = data;

    order->precedes = segment_at(image, order->first);
    return order->precedes || segment_at(image, order->second);
}

bool fl_images_precede(const void *first, const void *second)
{
    struct order order = {first, second, false};

    fl_images_find(find_either, &order);
    return order.precedes;
}

static const Elf64_Phdr *segment_header(const struct fl_image *image, uint32_t type)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == type)
            return &image->segments[i];
    return NULL;
}

const void *fl_image_segment(const struct fl_image *image, uint32_t type)
{
    const Elf64_Phdr *header = segment_header(image, type);

    return header ? (const void *)(image->bias + header->p_vaddr) : NULL;
}

static uint64_t dynamic_value(const struct fl_image *image, int64_t tag)
{
    for (const Elf64_Dyn *at = fl_image_segment(image, PT_DYNAMIC); at && at->d_tag; at++)
        if (at->d_tag == tag)
            return at->d_un.d_val;
    return 0;
}

/* The dynamic linker relocates these in place, except where they are read-only. */
static const void *dynamic_table(const struct fl_image *image, int64_t tag)
{
    uintptr_t value = dynamic_value(image, tag);

    return (const void *)(value && value < image->start ? value + image->bias : value);
}

bool fl_image_is(const struct fl_image *image, const char *prefix)
{
    const char *strings = dynamic_table(image, DT_STRTAB);
    uint64_t soname = dynamic_value(image, DT_SONAME);

    return strncmp(strings && soname ? strings + soname : basename(image->path), prefix,
                   strlen(prefix)) == 0;
}

bool fl_image_needs(const struct fl_image *image, const char *prefix)
{
    const char *strings = dynamic_table(image, DT_STRTAB);

    for (const Elf64_Dyn *at = fl_image_segment(image, PT_DYNAMIC); at && at->d_tag; at++)
        if (at->d_tag == DT_NEEDED &&
            strncmp(strings + at->d_un.d_val, prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

/* Indexes into the symbol table, `end` excluded. */
struct span {
    uint32_t first, end;
};

/* Where a name must be if it is defined, or with NULL where any must be. */
static struct span symbols_to_search(const struct fl_image *image, const char *name)
{
    const uint32_t *table = dynamic_table(image, DT_GNU_HASH), *buckets, *chain;
    uint32_t hash = 5381, last = 0;
    struct span span;

    if (!table) {
        table = dynamic_table(image, DT_HASH);
        return (struct span){0, table ? table[1] : 0};
    }
    buckets = table + 4 + 2 * table[2];
    chain = buckets + table[0];
    for (const char *at = name; at && *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    if (name && table[0])
        last = buckets[hash % table[0]];
    for (uint32_t i = 0; !name && i < table[0]; i++)
        last = (uint32_t)fl_max(last, buckets[i]);
    if (!last)
        return (struct span){0, 0};
    span.first = name ? last : table[1];
    while (!(chain[last - table[1]] & 1))
        last++;
    span.end = last + 1;
    return span;
}

void *fl_image_symbol(const struct fl_image *image, const char *name)
{
    const Elf64_Sym *symbols = dynamic_table(image, DT_SYMTAB);
    const Elf64_Versym *versions = dynamic_table(image, DT_VERSYM);
    const char *strings = dynamic_table(image, DT_STRTAB);

    for (struct span at = symbols_to_search(image, name); at.first < at.end; at.first++) {
        const Elf64_Sym *symbol = &symbols[at.first];
        void *address = (void *)(image->bias + symbol->st_value);

        if (symbol->st_shndx == SHN_UNDEF || strcmp(strings + symbol->st_name, name) != 0 ||
            (versions && (versions[at.first] & HIDDEN_VERSION)))
            continue;
        return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? ((void *(*)(void))address)()
                                                               : address;
    }
    return NULL;
}

const char *fl_image_function_at(const struct fl_image *image, uintptr_t address)
{
    const Elf64_Sym *symbols = dynamic_table(image, DT_SYMTAB);

    for (struct span at = symbols_to_search(image, NULL); at.first < at.end; at.first++) {
        const Elf64_Sym *symbol = &symbols[at.first];

        if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
            address - image->bias - symbol->st_value < symbol->st_size)
            return (const char *)dynamic_table(image, DT_STRTAB) + symbol->st_name;
    }
    return NULL;
}

void fl_image_build_id(const struct fl_image *image, char hex[static 129])
{
    *hex = '\0';
    for (const Elf64_Phdr *at = image->segments; at < image->segments + image->segment_count;
         at++) {
        const unsigned char *notes = (const unsigned char *)(image->bias + at->p_vaddr);
        uint64_t alignment = at->p_align == 8 ? 8 : 4;

        for (size_t offset = 0;
             at->p_type == PT_NOTE && offset + sizeof(Elf64_Nhdr) < at->p_memsz;) {
            const Elf64_Nhdr *note = (const Elf64_Nhdr *)(notes + offset);
            size_t id = fl_round_up(offset + sizeof *note + note->n_namesz, alignment);

            offset = fl_round_up(id + note->n_descsz, alignment);
            if (note->n_type != NT_GNU_BUILD_ID || note->n_namesz != 4 || note->n_descsz > 64 ||
                offset > at->p_memsz || memcmp(note + 1, "GNU", 4) != 0)
                continue;
            for (size_t i = 0; i < note->n_descsz; i++)
                snprintf(hex + 2 * i, 3, "%02x", notes[id + i]);
            return;
        }
    }
}

static bool overwrite(const struct fl_image *image, void **slot, void *value)
{
    const Elf64_Phdr *segment = segment_at(image, slot);
    const Elf64_Phdr *relro = segment_header(image, PT_GNU_RELRO);
    uintptr_t size = (uintptr_t)getpagesize(), page = fl_round_down((uintptr_t)slot, size);
    bool sealed = relro && page >= fl_round_down(image->bias + relro->p_vaddr, size) &&
                  page < fl_round_down(image->bias + relro->p_vaddr + relro->p_memsz, size);

    if (!segment || !(segment->p_flags & PF_W) ||
        (sealed && mprotect((void *)page, size, PROT_READ | PROT_WRITE) != 0))
        return false;
    FL_PUBLISH(*slot, value);
    if (sealed)
        mprotect((void *)page, size, PROT_READ);
    return true;
}

bool fl_image_rebind(const struct fl_image *image, enum fl_import_filter imports,
                     fl_import_chooser *choose, void *data)
{
    static const int64_t tags[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    const Elf64_Sym *symbols = dynamic_table(image, DT_SYMTAB);
    const char *strings = dynamic_table(image, DT_STRTAB);
    bool rebound = false;

    for (size_t i = imports == FL_IMPORTS_CALLS; i < FL_COUNT(tags); i++) {
        const Elf64_Rela *relocations = dynamic_table(image, tags[i][0]);
        size_t count = relocations ? dynamic_value(image, tags[i][1]) / sizeof *relocations : 0;

        /* The relative ones come first, name no symbol, and are nearly all of a large library's. */
        for (size_t n = i ? 0 : dynamic_value(image, DT_RELACOUNT); n < count; n++) {
            const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[n].r_info)];
            void **slot = (void **)(image->bias + relocations[n].r_offset), *target, *chosen;

            if (symbol->st_shndx != SHN_UNDEF || !symbol->st_name || relocations[n].r_addend ||
                (uintptr_t)slot % sizeof *slot)
                continue;
            target = FL_LOAD(*slot);
            if (!target)
                continue;
            /* A lazy import still points at its stub. */
            chosen =
                choose(strings + symbol->st_name, segment_at(image, target) ? NULL : target, data);
            rebound |= chosen && (chosen == target || overwrite(image, slot, chosen));
        }
    }
    return rebound;
}

struct redirection {
    const char *name;
    void *replacement, **original;
};

static void *choose_replacement(const char *name, void *bound, void *data)
{
    const struct redirection *redirection = data;

    if (strcmp(name, redirection->name) != 0)
        return NULL;
    if (bound == redirection->replacement)
        return bound;
    /* Calling a lazy import's stub would bind it over our redirection. */
    bound = bound ?: fl_images_symbol(NULL, name);
    if (!bound)
        return NULL;
    FL_PUBLISH(*redirection->original, bound);
    return redirection->replacement;
}

bool fl_image_redirect(const struct fl_image *image, const char *name, void *replacement,
                       void **original)
{
    return fl_image_rebind(image, FL_IMPORTS_ALL, choose_replacement,
                           &(struct redirection){name, replacement, original});
}

struct wrapping {
    const char *prefix;
    void *(*wrap)(const char *name, void *function);
};

static void *choose_wrapper(const char *name, void *bound, void *data)
{
    const struct wrapping *wrapping = data;
    void *wrapper;

    if (strncmp(name, wrapping->prefix, strlen(wrapping->prefix)) != 0)
        return NULL;
    bound = bound ?: fl_images_symbol(NULL, name);
    wrapper = bound ? wrapping->wrap(name, bound) : NULL;
    return wrapper == bound ? NULL : wrapper;
}

void fl_image_wrap_calls(const struct fl_image *image, const char *prefix,
                         void *(*wrap)(const char *name, void *function))
{
    fl_image_rebind(image, FL_IMPORTS_CALLS, choose_wrapper, &(struct wrapping){prefix, wrap});
}
