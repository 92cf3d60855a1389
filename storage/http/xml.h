/* A server's XML, as a tree of elements. Attributes are left out, and a DOCTYPE is refused. */
#pragma once

#include "base/arena.h"

typedef struct fl_xml {
    const char *name;
    char *text; /* Empty if it has elements within it. */
    struct fl_xml *first, *next;
} fl_xml;

/* FL_PASSING if it is malformed, since a server may break off inside a reply that began well. */
FL_NODISCARD fl_status fl_xml_parse(const char *text, size_t size, fl_arena *arena, const fl_xml **root,
                                    fl_error *err);

/* Of the first child with that name. NULL if there is none, or `parent` is NULL. */
char *fl_xml_text(const fl_xml *parent, const char *name);
