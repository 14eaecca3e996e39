/* Text, JSON and option values. */
#include "unit.h"

#include "base/json.h"
#include "base/options.h"

static void expect_text(struct fl_text *text, const char *expected)
{
    assert_string_equal(text->data, expected);
    fl_text_free(text);
}

TEST(a_name_cannot_forge_a_line_or_steer_a_terminal)
{
    struct fl_text text = {0};

    fl_text_add(&text, "in %s\n", "a\nb\x1b[2J\xc2\x9b\xff caf\xc3\xa9\n");
    expect_text(&text, "in a\\x0ab\\x1b[2J\\xc2\\x9b\\xff caf\xc3\xa9\\x0a\n");
}

TEST(json_stays_valid_whatever_the_bytes)
{
    struct fl_text text = {0};

    fl_json_open(&text, NULL, '{');
    fl_json_string(&text, "a", "\"\\\n\xed\xa0\x80\xc3\xa9{");
    fl_json_open(&text, "b", '[');
    fl_json_hex(&text, NULL, UINT64_MAX);
    fl_json_index(&text, NULL, -1);
    fl_json_close(&text, ']');
    fl_json_close(&text, '}');
    expect_text(&text, "{\"a\":\"\\\"\\\\\\u000a\\ufffd\\ufffd\\ufffd\xc3\xa9{\","
                       "\"b\":[\"0xffffffffffffffff\",null]}");
}

TEST(a_long_name_is_cut_between_characters)
{
    assert_int_equal(fl_utf8_fit("caf\xc3\xa9s", 4), 3);
    assert_int_equal(fl_utf8_fit("caf\xc3\xa9s", 5), 5);
    assert_int_equal(fl_utf8_fit("caf", 9), 3);
}

TEST(sizes_and_times_read_as_people_write_them)
{
    assert_string_equal(fl_bytes(1).s, "1 byte");
    assert_string_equal(fl_bytes(1025).s, "1025 bytes");
    assert_string_equal(fl_bytes(12 * FL_KIB).s, "12 KiB");
    assert_string_equal(fl_bytes(3 * FL_MIB / 2).s, "1.5 MiB");
    assert_string_equal(fl_bytes(UINT64_MAX).s, "16.0 EiB");
    assert_string_equal(fl_duration(1840000).s, "1.8 ms");
}

static struct fl_options options;

static bool apply(const char *variable)
{
    fl_options_default(&options);
    return fl_options_apply(&options, variable, NULL);
}

TEST(values_ignore_case_and_blanks)
{
    assert_true(apply("FAULTLINE_LOG= Trace\r"));
    assert_int_equal(options.log, FL_LOG_TRACE);
    assert_true(apply("FAULTLINE_RESIDENCY=No"));
    assert_int_equal(options.residency, FL_RESIDENCY_OFF);
    assert_true(apply("FAULTLINE_GUARD=TRUE"));
    assert_int_equal(options.guard, 1);
    assert_true(apply("FAULTLINE_HISTORY=1.5 MiB"));
    assert_int_equal(options.history, 3 * FL_MIB / 2);
    assert_true(apply("FAULTLINE_LOG_FILE=StdErr"));
    assert_string_equal(options.log_file, "");
    assert_true(apply("FAULTLINE_DIR= /Some Where "));
    assert_string_equal(options.dir, "/Some Where");
}

TEST(a_bad_value_leaves_the_default)
{
    static const char *const bad[] = {
        "FAULTLINE_HISTORY=-1",
        "FAULTLINE_HISTORY=8Q",
        "FAULTLINE_HISTORY=99999999999999999999",
        "FAULTLINE_HISTORY=2G",
        "FAULTLINE_LOG=war",
        "FAULTLINE_STACK_DEPTH=129",
        "FAULTLINE_GUARD_ALIGN=24",
        "FAULTLINE_RANKS=3-1",
        "FAULTLINE_GUARD_SAMPLE=0",
        "FAULTLINE_DOUBLE_MAP=off",
        "FAULTLINE_LO=info",
    };
    static struct fl_options defaults;

    fl_options_default(&defaults);
    for (size_t i = 0; i < FL_COUNT(bad); i++) {
        memset(&options, 0, sizeof options);
        assert_false(apply(bad[i]));
        assert_memory_equal(&options, &defaults, sizeof options);
    }
}

TEST(a_list_of_ranks_holds_its_ends)
{
    for (int rank = 0; rank < 20; rank++)
        assert_int_equal(fl_ranks_hold("0, 8-15", rank), rank == 0 || (rank >= 8 && rank <= 15));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_cannot_forge_a_line_or_steer_a_terminal),
        cmocka_unit_test(json_stays_valid_whatever_the_bytes),
        cmocka_unit_test(a_long_name_is_cut_between_characters),
        cmocka_unit_test(sizes_and_times_read_as_people_write_them),
        cmocka_unit_test(values_ignore_case_and_blanks),
        cmocka_unit_test(a_bad_value_leaves_the_default),
        cmocka_unit_test(a_list_of_ranks_holds_its_ends),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
