/* Writes JSON into a text buffer, on one line. A NULL key writes an array element or the top value.
 * The buffer's last byte tells whether a comma is due, so there is no other state.
 */
#ifndef FL_BASE_JSON_H
#define FL_BASE_JSON_H

#include "base/text.h"

void fl_json_open(struct fl_text *text, const char *key, char bracket); /* '{' or '[' */
void fl_json_close(struct fl_text *text, char bracket);

/* A NULL value is null. Bytes that are not UTF-8 become U+FFFD. */
void fl_json_string(struct fl_text *text, const char *key, const char *value);
void fl_json_uint(struct fl_text *text, const char *key, uint64_t value);
void fl_json_int(struct fl_text *text, const char *key, int64_t value);
void fl_json_bool(struct fl_text *text, const char *key, bool value);
void fl_json_null(struct fl_text *text, const char *key);

/* A rank or a device: null if negative. */
void fl_json_index(struct fl_text *text, const char *key, int64_t value);

/* An address, as a string: a JSON number would lose its low bits. */
void fl_json_hex(struct fl_text *text, const char *key, uint64_t value);

#endif
