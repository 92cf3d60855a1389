#include "formats/voc.h"

#include <expat.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "base/value.h"

enum {
    DEEPEST = 4,
    LONGEST_TEXT = 1024
};

typedef struct parser {
    XML_Parser expat;
    fl_arena *arena;
    fl_voc *out;
    fl_status status;
    fl_error *err;

    int depth;
    char path[256]; /* Of the open elements beneath the root, as "/object/bndbox". */
    size_t path_lengths[DEEPEST + 1];
    char text[LONGEST_TEXT + 1];
    size_t text_length;
    fl_voc_object object;
} parser;

static const char *const corner_names[] = { "xmin", "ymin", "xmax", "ymax" };

static void stop(parser *self, fl_status status)
{
    self->status = self->status == FL_OK ? status : self->status;
    XML_StopParser(self->expat, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    parser *self = context;
    self->text_length = 0;
    if (++self->depth == 1 && strcasecmp(name, "annotation") != 0)
        stop(self, fl_fail(self->err, FL_ERR_DATA, "its root is <%s>, and not VOC's <annotation>", name));
    if (self->depth == 1 || self->depth > DEEPEST)
        return;
    size_t length = self->path_lengths[self->depth] = strlen(self->path);
    snprintf(self->path + length, sizeof self->path - length, "/%.50s", name);
    if (strcmp(self->path, "/object") == 0)
        self->object = (fl_voc_object){ .corners = { NAN, NAN, NAN, NAN } };
}

static void on_text(void *context, const char *text, int length)
{
    parser *self = context;
    size_t count = FL_MIN((size_t)length, LONGEST_TEXT - self->text_length);
    memcpy(self->text + self->text_length, text, count);
    self->text_length += count;
}

static const char *trimmed_text(parser *self)
{
    static const char blanks[] = " \t\r\n";
    while (self->text_length > 0 && strchr(blanks, self->text[self->text_length - 1]))
        self->text_length--;
    self->text[self->text_length] = '\0';
    return self->text + strspn(self->text, blanks);
}

/* NaN if it is none. */
static double number_in(const char *text)
{
    double number;
    return fl_value_as_float(&(fl_value){ .kind = FL_VALUE_PLAIN, .text = text }, &number) ? number : NAN;
}

static int64_t side_in(const char *text)
{
    double side = number_in(text);
    return side >= 1 && side <= INT32_MAX ? (int64_t)side : 0;
}

static bool truth_in(const char *text)
{
    return number_in(text) > 0 || strcasecmp(text, "true") == 0;
}

static fl_status add_object(parser *self)
{
    fl_voc *out = self->out;
    if (!self->object.name || !*self->object.name)
        return fl_fail(self->err, FL_ERR_DATA, "object %zu has no <name>", out->count + 1);
    for (size_t i = 0; i < FL_COUNT_OF(corner_names); i++)
        if (!isfinite(self->object.corners[i]))
            return fl_fail(self->err, FL_ERR_DATA, "object %zu has no number as the <%s> of its <bndbox>",
                           out->count + 1, corner_names[i]);
    if (!(out->objects = fl_arena_grow(self->arena, out->objects, out->count, sizeof self->object)))
        return fl_fail_memory(self->err);
    out->objects[out->count++] = self->object;
    return FL_OK;
}

static fl_status take_element(parser *self, const char *path, const char *text)
{
    static const char in_box[] = "/object/bndbox/";
    if (strcmp(path, "/object") == 0)
        return add_object(self);
    if (strcmp(path, "/object/name") == 0 && !(self->object.name = fl_arena_printf(self->arena, "%s", text)))
        return fl_fail_memory(self->err);
    if (strcmp(path, "/object/difficult") == 0)
        self->object.is_difficult = truth_in(text);
    else if (strcmp(path, "/object/truncated") == 0)
        self->object.is_truncated = truth_in(text);
    else if (strcmp(path, "/size/height") == 0)
        self->out->extent.height = side_in(text);
    else if (strcmp(path, "/size/width") == 0)
        self->out->extent.width = side_in(text);
    for (size_t i = 0; strncmp(path, in_box, strlen(in_box)) == 0 && i < FL_COUNT_OF(corner_names); i++)
        if (strcmp(path + strlen(in_box), corner_names[i]) == 0)
            self->object.corners[i] = (float)number_in(text);
    return FL_OK;
}

static void on_end(void *context, const char *name)
{
    parser *self = context;
    int depth = self->depth--;
    if (depth == 1 || depth > DEEPEST || self->status != FL_OK)
        return;
    fl_status status = take_element(self, self->path, trimmed_text(self));
    self->path[self->path_lengths[depth]] = '\0';
    if (status != FL_OK)
        stop(self, status);
}

/* Expat opens nothing that a document refers to, and caps what its entities expand to. */
fl_status fl_voc_parse(fl_span text, fl_arena *arena, fl_voc *out, fl_error *err)
{
    *out = (fl_voc){ 0 };
    parser self = { XML_ParserCreate(NULL), arena, out, .err = err };
    if (!self.expat)
        return fl_fail_memory(err);
    XML_SetUserData(self.expat, &self);
    XML_SetElementHandler(self.expat, on_start, on_end);
    XML_SetCharacterDataHandler(self.expat, on_text);
    int size = (int)FL_MIN(fl_span_size(text), INT32_MAX);
    if (XML_Parse(self.expat, (const char *)text.next, size, XML_TRUE) != XML_STATUS_OK &&
        self.status == FL_OK) {
        enum XML_Error code = XML_GetErrorCode(self.expat);
        self.status = code == XML_ERROR_NO_MEMORY
                          ? fl_fail_memory(err)
                          : fl_fail(err, FL_ERR_DATA, "it is not XML in UTF-8, in line %lu (%s)",
                                    XML_GetCurrentLineNumber(self.expat), XML_ErrorString(code));
    }
    XML_ParserFree(self.expat);
    return self.status;
}
