/* The record's header, to store through. Only writer/ may include this. */
#ifndef FL_WRITER_HEADER_H
#define FL_WRITER_HEADER_H

#include "writer/writer.h"

static inline struct fl_header *fl_header(void)
{
    return (struct fl_header *)fl_writer_bytes;
}

static inline struct fl_header_tail *fl_header_tail(void)
{
    return fl_at(sizeof(struct fl_header));
}

#endif
