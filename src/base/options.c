#include "base/options.h"

#include "base/path.h"

#include <inttypes.h>
#include <string.h>

#define OPTION(name, type, field, ...)                                                      \
    {                                                                                       \
        name, FL_OPTION_##type, offsetof(struct fl_options, field), .fallback = __VA_ARGS__ \
    }

/* clang-format off */
const struct fl_option fl_option_table[] = {
    OPTION("ENABLE", SWITCH, enable, "on", "off makes every hook only forward"),
    OPTION("DEEP", SWITCH, deep, "off",
           "a slower run that finds what never faults: a guard for each tensor, and more"),
    OPTION("LOG", CHOICE, log, "warn", "how much to say", "off|error|warn|info|trace"),
    OPTION("LOG_FILE", PATH, log_file, "stderr", "where to log; - is stdout"),
    OPTION("LOG_FORMAT", CHOICE, log_format, "text", "json is one object per line", "text|json"),
    OPTION("RESIDENCY", CHOICE, residency, "host",
           "which Level Zero memory to make resident", "off|host|all"),
    OPTION("DOUBLE_MAP", CHOICE, double_map, "error",
           "give a double map its own code, or only log it", "error|report"),
    OPTION("COLLISION", CHOICE, collision, "retry",
           "allocate again if another platform has the address", "retry|report"),
    OPTION("DIR", PATH, dir, "", "keep every record in this folder"),
    OPTION("HISTORY", SIZE, history, "8M", "room for past events", .max = FL_GIB),
    OPTION("STACK_DEPTH", NUMBER, stack_depth, "24", "frames to keep of each stack",
           .max = FL_MAX_STACK_DEPTH),
    OPTION("RANKS", RANKS, ranks, "all", "which ranks keep a record"),
    OPTION("PYTHON", SWITCH, python, "on", "put Python frames in stacks"),
    OPTION("FAULT_ADDRESS", SWITCH, fault_address, "on",
           "learn the faulting address from the driver"),
    OPTION("EXACT", SWITCH, exact, "off", "have NVIDIA's driver keep the faulting instruction"),
    OPTION("LAUNCHES", SWITCH, launches, "on", "keep each launch's stack and arguments"),
    OPTION("RACES", SWITCH, races, "off", "find missing waits between streams, and frees that race"),
    OPTION("HOST_RACES", SWITCH, host_races, "off",
           "trap the host's access to the memory of an unfinished copy"),
    OPTION("BLOCKS", SWITCH, blocks, "on", "follow blocks inside caching allocators"),
    OPTION("TENSORS", SWITCH, tensors, "off",
           "keep PyTorch's operators, shapes and types, and the range of each index tensor"),
    OPTION("LEAKS", SWITCH, leaks, "off", "make memory that was never freed a finding"),
    OPTION("SUPPRESSIONS", PATH, suppressions, "", "findings to leave out: lines of FINDING:PATTERN"),
    OPTION("GUARD", SWITCH, guard, "off", "make overruns and stale pointers fault"),
    OPTION("GUARD_POOLS", SWITCH, guard_pools, "off", "also guard stream-ordered allocations"),
    OPTION("GUARD_SIDE", CHOICE, guard_side, "end",
           "which edge of an allocation touches its guard", "end|start"),
    OPTION("GUARD_ALIGN", ALIGNMENT, guard_align, "0",
           "alignment under guards; 0 is the driver's promise", .max = 2 * FL_MIB),
    OPTION("GUARD_MIN", SIZE, guard_min, "0", "guard no allocation smaller than this",
           .max = FL_GIB << 20),
    OPTION("GUARD_MAX", SIZE, guard_max, "1024T", "guard no allocation larger than this",
           .max = FL_GIB << 20),
    OPTION("GUARD_SAMPLE", NUMBER, guard_sample, "1", "guard one allocation in this many",
           .min = 1, .max = UINT32_MAX),
    OPTION("GUARD_BUDGET", SIZE, guard_budget, "4G", "the most device memory that guards may add",
           .max = FL_GIB << 20),
    OPTION("GUARD_SHARE", NUMBER, guard_share, "0",
           "if not 0, the budget is this percentage of free memory", .max = 100),
    OPTION("GUARD_QUARANTINE", SIZE, guard_quarantine, "256G",
           "the most freed addresses to keep from reuse", .max = FL_GIB << 15),
    OPTION("GUARD_UNMAP", NUMBER, guard_unmap, "1",
           "in a long loop, unmap one stream-ordered free in this many", .min = 1, .max = UINT32_MAX),
};
/* clang-format on */

const size_t fl_option_count = FL_COUNT(fl_option_table);

/* What is left of a value. Blanks and letter case are ASCII's, whatever the program's locale. */
struct cursor {
    const char *at, *end;
};

static bool is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static struct cursor trimmed(const char *value)
{
    struct cursor cursor = {value, value + strlen(value)};

    while (cursor.at < cursor.end && is_blank(*cursor.at))
        cursor.at++;
    while (cursor.at < cursor.end && is_blank(cursor.end[-1]))
        cursor.end--;
    return cursor;
}

static void skip_blanks(struct cursor *cursor)
{
    while (cursor->at < cursor->end && is_blank(*cursor->at))
        cursor->at++;
}

/* Consumes one character, given in lower case. */
static bool take(struct cursor *cursor, char wanted)
{
    if (cursor->at == cursor->end)
        return false;
    if (*cursor->at != wanted && !(wanted >= 'a' && wanted <= 'z' && *cursor->at == wanted - 32))
        return false;
    cursor->at++;
    return true;
}

static bool take_number(struct cursor *cursor, uint64_t *number)
{
    const char *start;

    skip_blanks(cursor);
    start = cursor->at;
    for (*number = 0; cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9';)
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, (uint64_t)(*cursor->at++ - '0'), number))
            return false;
    if (cursor->at == start)
        return false;
    skip_blanks(cursor);
    return true;
}

/* "512", "8M", "8 MiB", "1.5gb": always in powers of 1024. */
static bool take_size(struct cursor *cursor, uint64_t *size)
{
    uint64_t whole, fraction = 0, scale = 1, unit = 1;

    if (!take_number(cursor, &whole))
        return false;
    if (take(cursor, '.')) {
        for (; scale < 1000 && cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9';
             scale *= 10)
            fraction = fraction * 10 + (uint64_t)(*cursor->at++ - '0');
        skip_blanks(cursor);
    }
    for (unsigned power = 1; power <= 4 && unit == 1; power++)
        if (take(cursor, " kmgt"[power]))
            unit <<= 10 * power;
    if (unit > 1)
        take(cursor, 'i');
    else if (scale > 1)
        return false;
    take(cursor, 'b');
    return !__builtin_mul_overflow(whole, unit, size) &&
           !__builtin_add_overflow(*size, fraction * unit / scale, size);
}

/* The position of the whole value among the choices, or -1. */
static int find_choice(struct cursor value, const char *choices)
{
    for (int index = 0; *choices; index++) {
        struct cursor rest = value;

        while (*choices && *choices != '|' && take(&rest, *choices))
            choices++;
        if (rest.at == rest.end && (!*choices || *choices == '|'))
            return index;
        choices += strcspn(choices, "|");
        choices += *choices == '|';
    }
    return -1;
}

/* The position of "on" or "off" among the choices, for any way to spell a switch; else -1. */
static int find_switch(struct cursor value, const char *choices)
{
    if (find_choice(value, "on|1|yes|true") >= 0)
        return find_choice(trimmed("on"), choices);
    if (find_choice(value, "off|0|no|false") >= 0)
        return find_choice(trimmed("off"), choices);
    return -1;
}

int fl_ranks_hold(const char *list, int64_t rank)
{
    struct cursor cursor = trimmed(list);
    bool held = false;

    if (find_choice(cursor, "all") == 0)
        return 1;
    do {
        uint64_t low, high;

        if (!take_number(&cursor, &low))
            return -1;
        high = low;
        if (take(&cursor, '-') && (!take_number(&cursor, &high) || high < low))
            return -1;
        held |= rank >= 0 && (uint64_t)rank >= low && (uint64_t)rank <= high;
    } while (take(&cursor, ','));
    return cursor.at == cursor.end ? held : -1;
}

static bool parse_number(const struct fl_option *option, struct cursor value, uint64_t *number)
{
    const char *choices = option->choices ? option->choices : "off|on";
    int choice;

    if (option->type == FL_OPTION_SWITCH || option->type == FL_OPTION_CHOICE) {
        choice = find_choice(value, choices);
        if (choice < 0)
            choice = find_switch(value, choices);
        *number = (uint64_t)choice;
        return choice >= 0;
    }
    if (!(option->type == FL_OPTION_NUMBER ? take_number : take_size)(&value, number))
        return false;
    if (option->type == FL_OPTION_ALIGNMENT && (*number & (*number - 1)))
        return false;
    return value.at == value.end && *number >= option->min && *number <= option->max;
}

static bool is_log_file(const struct fl_option *option)
{
    return option->offset == offsetof(struct fl_options, log_file);
}

/* Refuses what would become a file or a folder that nobody meant. */
static bool parse_path(const struct fl_option *option, struct cursor *value)
{
    bool is_stdout = find_choice(*value, "-|stdout|1|/dev/stdout|/dev/fd/1|/proc/self/fd/1") >= 0;
    bool is_stderr = find_choice(*value, "stderr|2|/dev/stderr|/dev/fd/2|/proc/self/fd/2") >= 0;

    if (value->at == value->end)
        return true;
    if (is_log_file(option) && (is_stdout || is_stderr)) {
        *value = trimmed(is_stdout ? FL_STDOUT : "");
        return true;
    }
    if (*value->at == '~')
        return fl_path_home(value->at);
    return *value->at != '$' && find_choice(*value, "-|stdout|stderr|off|none") < 0;
}

bool fl_option_set(struct fl_options *options, const struct fl_option *option, const char *value)
{
    char *field = (char *)options + option->offset;
    struct cursor cursor = trimmed(value);
    uint64_t number;

    if (cursor.at == cursor.end)
        cursor = trimmed(value = option->fallback);
    if (cursor.end - cursor.at >= FL_OPTION_MAX)
        return false;
    if (option->type == FL_OPTION_RANKS && fl_ranks_hold(value, 0) < 0)
        return false;
    if (option->type == FL_OPTION_PATH && !parse_path(option, &cursor))
        return false;
    if (option->type == FL_OPTION_PATH || option->type == FL_OPTION_RANKS) {
        *(char *)mempcpy(field, cursor.at, (size_t)(cursor.end - cursor.at)) = '\0';
        return true;
    }
    if (!parse_number(option, cursor, &number))
        return false;
    memcpy(field, &number, sizeof number);
    return true;
}

void fl_options_default(struct fl_options *options)
{
    for (size_t i = 0; i < fl_option_count; i++)
        fl_option_set(options, &fl_option_table[i], "");
}

const struct fl_option *fl_option_find(const char *name, size_t length)
{
    for (size_t i = 0; i < fl_option_count; i++)
        if (strncmp(fl_option_table[i].name, name, length) == 0 &&
            fl_option_table[i].name[length] == '\0')
            return &fl_option_table[i];
    return NULL;
}

static void describe_choices(struct fl_text *text, const char *choices)
{
    for (const char *bar; (bar = strchr(choices, '|')); choices = bar + 1)
        fl_text_add(text, "%.*s%s", (int)(bar - choices), choices,
                    strchr(bar + 1, '|') ? ", " : " or ");
    fl_text_add(text, "%s", choices);
}

void fl_option_describe(struct fl_text *text, const struct fl_option *option)
{
    switch (option->type) {
    case FL_OPTION_SWITCH:
        describe_choices(text, "on|off");
        break;
    case FL_OPTION_CHOICE:
        describe_choices(text, option->choices);
        break;
    case FL_OPTION_NUMBER:
        fl_text_add(text, "a number from %" PRIu64 " to %" PRIu64, option->min, option->max);
        break;
    case FL_OPTION_SIZE:
        fl_text_add(text, "a size like 512K or 8M, up to %s", fl_bytes(option->max).s);
        break;
    case FL_OPTION_ALIGNMENT:
        fl_text_add(text, "0 or a power of two, up to %s", fl_bytes(option->max).s);
        break;
    case FL_OPTION_PATH:
        fl_text_add(
            text,
            "%sa path of under %d bytes, which may start with ~/ if HOME is set, but not with "
            "~USER or $VARIABLE; put ./ before a name like 'off'",
            is_log_file(option) ? "stderr, stdout or " : "", FL_OPTION_MAX);
        break;
    case FL_OPTION_RANKS:
        fl_text_add(text, "all, or a list like 0,8-15 of under %d bytes", FL_OPTION_MAX);
        break;
    }
}

static void explain_unknown(struct fl_text *why, const char *name, size_t length)
{
    fl_text_add(why,
                "ignoring " FL_OPTION_PREFIX "%.*s: no such variable; after " FL_OPTION_PREFIX
                " comes one of",
                (int)fl_min(length, 64), name);
    for (size_t i = 0; i < fl_option_count; i++)
        fl_text_add(why, "%s %s", i ? "," : "", fl_option_table[i].name);
}

static void explain_bad(struct fl_text *why, const struct fl_option *option, const char *value)
{
    fl_text_add(why, "ignoring " FL_OPTION_PREFIX "%s=%.*s%s: it takes ", option->name,
                fl_utf8_fit(value, 64), value, strlen(value) > 64 ? "..." : "");
    fl_option_describe(why, option);
    if (*option->fallback)
        fl_text_add(why, "; using %s", option->fallback);
}

bool fl_options_apply(struct fl_options *options, const char *variable, struct fl_text *why)
{
    const struct fl_option *option;
    const char *name, *value;
    size_t length;

    if (strncmp(variable, FL_OPTION_PREFIX, strlen(FL_OPTION_PREFIX)) != 0)
        return true;
    name = variable + strlen(FL_OPTION_PREFIX);
    length = strcspn(name, "=");
    value = name + length + (name[length] == '=');
    option = fl_option_find(name, length);
    if (option && fl_option_set(options, option, value))
        return true;
    if (why && option)
        explain_bad(why, option, value);
    else if (why)
        explain_unknown(why, name, length);
    return false;
}

static bool is_given(char *const *environment, const char *name)
{
    for (; environment && *environment; environment++) {
        if (strncmp(*environment, name, strlen(name)) == 0 && (*environment)[strlen(name)] == '=') {
            struct cursor value = trimmed(*environment + strlen(name) + 1);

            return value.at < value.end;
        }
    }
    return false;
}

void fl_options_load(struct fl_options *options, char *const *environment)
{
    fl_options_default(options);
    for (char *const *variable = environment; variable && *variable; variable++)
        fl_options_apply(options, *variable, NULL);
    if (!options->deep)
        return;
    options->exact |= !is_given(environment, FL_OPTION_PREFIX "EXACT");
    options->races |= !is_given(environment, FL_OPTION_PREFIX "RACES");
    options->host_races |= !is_given(environment, FL_OPTION_PREFIX "HOST_RACES");
    options->tensors |= !is_given(environment, FL_OPTION_PREFIX "TENSORS");
    options->guard |= !is_given(environment, FL_OPTION_PREFIX "GUARD");
    options->guard_pools |= !is_given(environment, FL_OPTION_PREFIX "GUARD_POOLS");
    if (!is_given(environment, FL_OPTION_PREFIX "GUARD_SHARE") &&
        !is_given(environment, FL_OPTION_PREFIX "GUARD_BUDGET"))
        options->guard_share = 75;
    if (!is_given(environment, FL_OPTION_PREFIX "GUARD_UNMAP"))
        options->guard_unmap = 127; /* a prime, so that each of a model's layers gets its turn */
}
