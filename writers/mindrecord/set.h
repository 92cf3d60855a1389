/* A set of MindRecord files that is being written: its names, its schema, and how values become a row. */
#pragma once

#include "formats/mindrecord/row.h"
#include "writers/writer.h"

/* MindSpore's. */
#define FL_MIND_USUAL_HEADER 16777216
#define FL_MIND_USUAL_PAGE 33554432

/* The first member of a writer's struct. Each part is a file and its index. */
typedef struct fl_mind_set {
    fl_writer writer;
    fl_mind_header header; /* What all the files share. */
    const char *classes_name;
    fl_buffer row;       /* The last that was made: its two parts, one after the other. */
    int64_t saved_bytes; /* In that row. */
} fl_mind_set;

/* `writer` has its methods, rows and parts already. */
FL_NODISCARD fl_status fl_mind_set_name(fl_mind_set *set, const char *path, fl_error *err);

/*
 * Give it a schema that MindSpore takes, as {NAME: {type, shape}}, or FL_ERR_JOB. With no `indexed` names,
 * all the fields are indexed that can be.
 */
FL_NODISCARD fl_status fl_mind_set_declare(fl_mind_set *set, const fl_value *fields, fl_texts indexed,
                                           fl_arena *arena, fl_error *err);

/* Set `row` from the bytes of each field's tensor. FL_ERR_DATA if they do not suit the schema, and FL_ERR_JOB
 * if no page can hold them. */
FL_NODISCARD fl_status fl_mind_set_make_row(fl_mind_set *set, const fl_span *values, fl_error *err);

/* Whether MindSpore allows this in a field's name. */
bool fl_mind_is_name_byte(char byte);

bool fl_is_utf8(fl_span text);

/* The writer's finish(). */
FL_NODISCARD fl_status fl_mind_set_finish(fl_writer *writer, uint64_t notes, fl_error *err);
