/* Parameter tables. Validation, help, the reference page and the cache's fingerprint all come from them. */
#pragma once

#include "base/hash.h"
#include "base/value.h"

/* A list parameter also takes a single value. Unset, it is empty. */
typedef struct fl_ints {
    int count;
    const int64_t *values;
} fl_ints;

typedef struct fl_floats {
    int count;
    const double *values;
} fl_floats;

/* A list of one or two numbers, as the two ends of a range. */
#define FL_ENDS(list) (list).values[0], (list).values[(list).count - 1]

typedef struct fl_texts {
    int count;
    const char *const *values;
} fl_texts;

typedef struct fl_nodes {
    int count;
    struct fl_node *nodes;
} fl_nodes;

typedef enum fl_param_kind {
    FL_KIND_BOOL,   /* bool */
    FL_KIND_INT,    /* int64_t */
    FL_KIND_FLOAT,  /* double */
    FL_KIND_TEXT,   /* const char *, NULL if unset */
    FL_KIND_PATH,   /* The same, with "~/" expanded. Not hashed: a source's identity covers its files. */
    FL_KIND_CHOICE, /* int: an index into `choices`, matched in any case */
    FL_KIND_INTS,   /* fl_ints */
    FL_KIND_FLOATS, /* fl_floats */
    FL_KIND_TEXTS,  /* fl_texts */
    FL_KIND_PATHS,  /* fl_texts */
    FL_KIND_STAGES, /* fl_nodes of ops. This kind and those below it hold nodes. */
    FL_KIND_JOBS,   /* fl_nodes; each node's params are an fl_job_params */
    FL_KIND_TABLE,  /* fl_nodes: a mapping of the user's keys, each to the parameters of `entry` */
    FL_KIND_SOURCE, /* fl_nodes: one source */
    FL_KIND_OUTPUT, /* fl_nodes: one output, or none if it is false */
    FL_KIND_STAGE   /* fl_nodes: the stage that has the parameter's name, or none if it is false */
} fl_param_kind;

typedef struct fl_param {
    const char *name;
    fl_param_kind kind;
    size_t offset, struct_size; /* Of its field, and of the struct that has it. */
    const char *help;
    const char *preset; /* The default, as YAML. Without one an unset field stays zero. */
    bool required;
    double min, max;          /* Of each number, inclusive. Both 0: any. */
    int min_count, max_count; /* Of a list that is given. A max_count of 0: any. */
    bool in_pairs;            /* The list may also be written as [[a, b], [c, d]]. */
    bool names_columns;       /* Its texts are further columns that the op reads. */
    bool is_range;            /* The list is [least, most], or several such pairs. One number stands alone. */
    bool per_rank;            /* It only says which rank this is, so it is no part of a saved state's job. */
    bool only_refuses;        /* A limit. A cache depends on it, but a run may be resumed with another. */
    bool names_function;      /* Each " [at PLACE]" in it is only for messages, and is not hashed. */
    bool incidental;          /* It shapes no row, so it is not hashed. */
    bool takes_keys;          /* A table may also be a list of its keys, each with no parameters. */
    bool lists_rows;  /* A reader's stamp_row() covers it, so caches that differ in it can share rows. */
    bool is_addition; /* Newer than its definition: fingerprints stay as they were unless a job gives it. */
    const char *const *choices;
    const struct fl_def *entry;
} fl_param;

/* FL_PARAM(INT, crop_params, size, .required = true, .help = "...") */
#define FL_PARAM(param_kind, type, field, ...) FL_PARAM_AT(param_kind, type, #field, field, __VA_ARGS__)

/* The same where the field has another name than the parameter. */
#define FL_PARAM_AT(param_kind, type, text, field, ...)                                                      \
    {                                                                                                        \
        .name = (text), .kind = FL_KIND_##param_kind, .offset = offsetof(type, field),                       \
        .struct_size = sizeof(type), __VA_ARGS__                                                             \
    }

/* The size of the struct that a table, which may be NULL, is read into. */
static inline size_t fl_params_size(const fl_param *table)
{
    return table ? table->struct_size : 0;
}

/*
 * Check `value` and store it in the struct at `params`. Nodes are the job parser's to read.
 * The message does not say where the value stands.
 */
FL_NODISCARD fl_status fl_param_read(const fl_param *param, const fl_value *value, fl_arena *arena,
                                     void *params, fl_error *err);

/* The same for a list of numbers that has the parameter's type already. They are not copied. */
FL_NODISCARD fl_status fl_param_borrow(const fl_param *param, int count, const void *values, void *params,
                                       fl_error *err);

/* Hash the stored value, so that a default and the same value written out agree. Skips nodes. */
void fl_param_hash(const fl_param *param, const void *params, fl_hash *hash);

/* "int", "float list" */
const char *fl_param_kind_name(fl_param_kind kind);
