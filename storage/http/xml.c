#include "storage/http/xml.h"

#include <expat.h>
#include <limits.h>
#include <string.h>

#include "storage/store.h"

enum {
    MOST_DEPTH = 16,
    MOST_ELEMENTS = 1 << 20,
    LONGEST_TEXT = 16 << 10
};

typedef struct builder {
    XML_Parser parser;
    fl_arena *arena;
    fl_xml *open[MOST_DEPTH], **link; /* Where the next element goes. */
    int depth, count;
    bool has_stopped; /* Expat may still make a call or two. */
    size_t length;
    char text[LONGEST_TEXT];
} builder;

static void stop(builder *self)
{
    self->has_stopped = true;
    XML_StopParser(self->parser, XML_FALSE);
}

static void on_start(void *argument, const char *name, const char **attributes)
{
    builder *self = argument;
    bool has_room = !self->has_stopped && self->depth < MOST_DEPTH && self->count++ < MOST_ELEMENTS;
    fl_xml *element = has_room ? fl_arena_new(self->arena, 1, sizeof *element) : NULL;
    if (!element || !(element->name = fl_arena_text(self->arena, name, strlen(name)))) {
        stop(self);
        return;
    }
    self->open[self->depth++] = *self->link = element;
    self->link = &element->first;
    self->length = 0;
}

static void on_end(void *argument, const char *name)
{
    builder *self = argument;
    if (self->has_stopped)
        return;
    fl_xml *element = self->open[--self->depth];
    element->text = fl_arena_text(self->arena, self->text, element->first ? 0 : self->length);
    self->link = &element->next;
    self->length = 0;
}

static void on_text(void *argument, const char *text, int length)
{
    builder *self = argument;
    if ((size_t)length > LONGEST_TEXT - self->length) {
        stop(self);
        return;
    }
    memcpy(self->text + self->length, text, (size_t)length);
    self->length += (size_t)length;
}

static void on_doctype(void *self, const char *name, const char *system, const char *public, int has_subset)
{
    stop(self);
}

fl_status fl_xml_parse(const char *text, size_t size, fl_arena *arena, const fl_xml **root, fl_error *err)
{
    fl_xml *top = NULL;
    *root = NULL;
    builder self = { XML_ParserCreate(NULL), arena, .link = &top };
    if (!self.parser)
        return fl_fail_memory(err);
    XML_SetUserData(self.parser, &self);
    XML_SetElementHandler(self.parser, on_start, on_end);
    XML_SetCharacterDataHandler(self.parser, on_text);
    XML_SetStartDoctypeDeclHandler(self.parser, on_doctype);
    /* A server keeps a slow reply alive with spaces, even before the declaration. */
    for (; size > 0 && (*text == ' ' || *text == '\n'); size--)
        text++;
    bool is_whole = size < INT_MAX && XML_Parse(self.parser, text, (int)size, XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(self.parser);
    if (arena->failed)
        return fl_fail_memory(err);
    *root = is_whole ? top : NULL;
    return is_whole ? FL_OK : fl_fail(err, FL_PASSING, "the server's XML is malformed or cut short");
}

char *fl_xml_text(const fl_xml *parent, const char *name)
{
    for (const fl_xml *child = parent ? parent->first : NULL; child; child = child->next)
        if (strcmp(child->name, name) == 0)
            return child->text;
    return NULL;
}
