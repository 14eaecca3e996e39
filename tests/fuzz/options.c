/* The option parser, on one NAME=value of the environment. */
#include "base/options.h"

#include "fuzz.h"

static void expect_in_range(const struct fl_options *options, const struct fl_option *option)
{
    const char *field = (const char *)options + option->offset;
    uint64_t number;

    if (option->type == FL_OPTION_PATH || option->type == FL_OPTION_RANKS) {
        assert(memchr(field, '\0', FL_OPTION_MAX));
        assert(option->type == FL_OPTION_PATH || fl_ranks_hold(field, 0) >= 0);
        return;
    }
    memcpy(&number, field, sizeof number);
    assert(option->type != FL_OPTION_SWITCH || number <= 1);
    assert(!option->max || (number >= option->min && number <= option->max));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *variable = strndup((const char *)bytes, size);
    struct fl_options options = {0}, defaults = {0};
    struct fl_text why = {0};

    assert(variable);
    fl_options_default(&options);
    fl_options_default(&defaults);
    if (!fl_options_apply(&options, variable, &why)) {
        assert(why.length > 0);
        assert(memcmp(&options, &defaults, sizeof options) == 0);
    }
    for (size_t i = 0; i < fl_option_count; i++)
        expect_in_range(&options, &fl_option_table[i]);
    expect_printable(&why, false);
    free(variable);
    return 0;
}
