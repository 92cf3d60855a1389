/* A definition describes a source, op or stage. A node is one use of it in a job. */
#pragma once

#include "model/environment.h"
#include "model/param.h"

typedef struct fl_node fl_node;

struct fl_binding;
struct fl_context;
struct fl_cursor;
struct fl_detector;
struct fl_order;
struct fl_regrouping;
struct fl_rows;
struct fl_source;
struct fl_tensor;
struct fl_type;
struct fl_writer;

typedef enum fl_role {
    FL_ROLE_OP, /* The default. */
    FL_ROLE_SOURCE,
    FL_ROLE_ORDER,
    FL_ROLE_REGROUP,
    FL_ROLE_CACHE,
    FL_ROLE_OUTPUT,
    FL_ROLE_JOB,
    FL_ROLE_ENTRY /* Of an FL_KIND_TABLE parameter. */
} fl_role;

/* As an op's `inputs`. */
#define FL_EVERY_COLUMN (-1)
#define FL_OWN_COLUMNS (-3)  /* Every column, for its own parameters to choose from: it has no `column`. */
#define FL_SOME_COLUMNS (-2) /* As many as `columns` names. */

typedef struct fl_def {
    fl_role role;
    const char *name, *summary;
    const char *matches;    /* The independent reference that a test holds it to, and how closely. */
    int version;            /* In the cache's fingerprint: raise it when the output changes. */
    const fl_param *params; /* Ends with { 0 }; NULL for none. `- NAME: VALUE` sets the first. */

    /* An op; see model/op.h. */
    fl_status (*bind)(const void *params, struct fl_binding *binding, fl_error *err);
    fl_status (*apply)(const void *state, const struct fl_tensor *in, struct fl_tensor *out,
                       struct fl_context *context);
    fl_status (*type_rule)(const void *state, const struct fl_type *in, struct fl_type *out, fl_error *err);
    size_t state_size;  /* Of what bind() works out for apply(), if the parameters are not enough. */
    int inputs;         /* 0 or 1: one, chosen by `column`. More: chosen by `columns`. Or one of the above. */
    bool random;        /* It draws from the context's random numbers, so no cache may follow it. */
    bool general;       /* It is not for images in particular: Python has it in `transforms`, not `vision`. */
    bool drops;         /* It may return FL_DROPPED. */
    bool observes;      /* It changes no row but must see each one, so no cache may follow it. */
    bool moves_only;    /* It only reorders or drops columns, so its inputs may stay pending. */
    bool keeps_shapes;  /* Each column that it makes has the shape of the one that it is made from. */
    bool projects;      /* It keeps only the columns that the job names. */
    bool encodes;       /* An op that makes image files, or an output that takes only those. */
    bool converts;      /* It gives an image another element type or layout. */
    bool needs_batch;   /* It works on whole batches. */
    bool takes_frames;  /* It is written for one image, and is run on each of several; see ops/frames.h. */
    bool joins_columns; /* It makes one column of its inputs, with the first one's name. */
    const char *copy_suffix; /* It adds a copy of its input, named so unless it has an `output_column`. */
    unsigned amends;         /* What it adds to a view. If not 0, its inputs may arrive pending. */
    const char *(*library_versions)(void); /* Of libraries that shape its output, for the fingerprint. */

    const char *(*declared_version)(const void *params); /* Of a caller's function; NULL if it has none. */

    /* A source; see model/source.h. `jobs` are the planned sources of its FL_KIND_JOBS parameter, if any. */
    fl_status (*open)(const void *params, struct fl_source *const *jobs, fl_environment *environment,
                      struct fl_source **out, fl_error *err);
    const struct fl_detector *detect; /* For one that reads files; see readers/detect/detection.h. */
    bool knows_lengths;               /* Its reader has `lists`. */
    bool weighs_rows; /* It takes its jobs' rows in proportion, so a `pack` after it goes into each job. */

    /* For one with jobs, if some can only be read in sequence. `opened` is open()'s. NULL without memory. */
    struct fl_cursor *(*combine)(const fl_node *node, const struct fl_source *opened,
                                 struct fl_cursor *const *jobs, fl_arena *arena);
    bool pairs_jobs;           /* It reads them all in step, and that cursor gives bundles. */
    bool is_composite;         /* A row is no function of one number, so no cache may follow it. */
    bool may_read_in_sequence; /* Whatever comes before it. Also of a regroup stage. */

    /* An order; see model/order.h. */
    const struct fl_order *order;

    /* A regroup stage; see model/regroup.h. */
    fl_status (*regroup)(const void *params, struct fl_regrouping *how, fl_error *err);
    bool packs; /* It needs only its rows' lengths to decide; see pipeline/packing/pack.h. */

    /* An output; see writers/writer.h. It touches nothing on disk. */
    fl_status (*create)(const void *params, const struct fl_rows *rows, struct fl_writer **out,
                        fl_error *err);
} fl_def;

struct fl_node {
    const fl_def *def;
    const void *params;
    const char *column; /* An op's; NULL for the default. */
    fl_texts columns;   /* The same for an op that takes several. */
    bool with_index;    /* A source's. */
    bool force;         /* An output's. */
    bool is_settled;    /* A filter's: the planner has applied it already. */
    const char *key;    /* A table entry's. */
    const char *where;  /* "train.yaml, line 7"; NULL if the job has no lines. */
    uint64_t written;   /* A bit for each parameter that the job gives. */
};

/* The nodes that one of a node's parameters holds; none if it is of another kind. */
static inline fl_nodes fl_node_children(const fl_node *node, const fl_param *param)
{
    if (param->kind < FL_KIND_STAGES)
        return (fl_nodes){ 0 };
    return *(const fl_nodes *)((const char *)node->params + param->offset);
}

/* The jobs that a source such as concat combines; none for a reader. `nodes` is NULL only for a reader. */
fl_nodes fl_node_jobs(const fl_node *source);

/* Whether the job gives this parameter, even if with its default value. */
bool fl_node_states(const fl_node *node, const char *name);

/* The first node in `root`, itself included, that matches. NULL if there is none. */
const fl_node *fl_node_find(const fl_node *root, bool (*matches)(const fl_node *node, const void *wanted),
                            const void *wanted);

/* How a source, which is given only its parameters, finds its node. */
const fl_node *fl_node_with_params(const fl_node *root, const void *params);

/* Whether an output is to get all the columns of the source that has these parameters. */
bool fl_writes_every_column(const fl_environment *environment, const void *source_params);

/* The name of the program's function that it calls, or NULL. */
const char *fl_node_function(const fl_node *node);

/* For messages: "WHERE: NAME" to start one, and "NAME (WHERE)" inside one. With no place, just the name. */
fl_error fl_node_subject(const fl_node *node);
fl_error fl_node_mention(const fl_node *node);

/* Put "WHERE: NAME: " in front of a message. */
static inline void fl_node_blame(const fl_node *node, fl_error *err)
{
    fl_error_prefix(err, "%s", fl_node_subject(node).message);
}
