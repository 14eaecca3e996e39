/* What the libFuzzer targets share. Beyond the sanitizers' checks, each asserts what must hold for
 * any input. `make check-fuzz` builds and runs them.
 */
#ifndef FL_TESTS_FUZZ_H
#define FL_TESTS_FUZZ_H

#include "base/text.h"

#undef NDEBUG
#include <assert.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Asserts that the text is UTF-8 that cannot steer a terminal, and frees it. */
static inline void expect_printable(struct fl_text *text, bool newlines)
{
    for (size_t at = 0, length; at < text->length; at += length) {
        uint32_t character = 0;

        length = fl_utf8_decode(text->data + at, text->length - at, &character);
        assert(length > 0);
        assert(!fl_is_control(character) || (newlines && character == '\n'));
    }
    fl_text_free(text);
}

#endif
