#include "base/json.h"

#include <inttypes.h>
#include <string.h>

static void add_quoted(struct fl_text *text, const char *value)
{
    size_t size = strlen(value), plain = 0;

    fl_text_raw(text, "\"", 1);
    for (size_t at = 0; at < size;) {
        uint32_t character = 0xfffd;
        size_t length = fl_utf8_decode(value + at, size - at, &character);
        bool special = character == '"' || character == '\\';

        if (length && !special && !fl_is_control(character)) {
            at += length;
            continue;
        }
        fl_text_raw(text, value + plain, at - plain);
        fl_text_add(text, special ? "\\%c" : "\\u%04x", (unsigned)character);
        plain = at += length ? length : 1;
    }
    fl_text_raw(text, value + plain, size - plain);
    fl_text_raw(text, "\"", 1);
}

static void add_key(struct fl_text *text, const char *key)
{
    if (text->length && !strchr("{[\n", text->data[text->length - 1]))
        fl_text_raw(text, ",", 1);
    if (key) {
        add_quoted(text, key);
        fl_text_raw(text, ":", 1);
    }
}

void fl_json_open(struct fl_text *text, const char *key, char bracket)
{
    add_key(text, key);
    fl_text_raw(text, &bracket, 1);
}

void fl_json_close(struct fl_text *text, char bracket)
{
    fl_text_raw(text, &bracket, 1);
}

void fl_json_string(struct fl_text *text, const char *key, const char *value)
{
    add_key(text, key);
    if (value)
        add_quoted(text, value);
    else
        fl_text_add(text, "null");
}

void fl_json_uint(struct fl_text *text, const char *key, uint64_t value)
{
    add_key(text, key);
    fl_text_add(text, "%" PRIu64, value);
}

void fl_json_int(struct fl_text *text, const char *key, int64_t value)
{
    add_key(text, key);
    fl_text_add(text, "%" PRId64, value);
}

void fl_json_bool(struct fl_text *text, const char *key, bool value)
{
    add_key(text, key);
    fl_text_add(text, value ? "true" : "false");
}

void fl_json_null(struct fl_text *text, const char *key)
{
    fl_json_string(text, key, NULL);
}

void fl_json_index(struct fl_text *text, const char *key, int64_t value)
{
    if (value < 0)
        fl_json_null(text, key);
    else
        fl_json_int(text, key, value);
}

void fl_json_hex(struct fl_text *text, const char *key, uint64_t value)
{
    add_key(text, key);
    fl_text_add(text, "\"0x%" PRIx64 "\"", value);
}
