#include "formats/parquet/schema.h"

#include "base/numbers.h"

enum {
    REQUIRED,
    OPTIONAL,
    REPEATED
};

/* The fields of the union LogicalType. */
typedef enum meaning {
    NONE,
    STRING,
    MAP,
    LIST,
    ENUM,
    DECIMAL,
    DATE,
    TIME,
    TIMESTAMP,
    INTERVAL,
    INTEGER,
    ONLY_NULLS,
    JSON,
    BSON,
    UUID,
    FLOAT16,
    VARIANT,
    UNKNOWN
} meaning;

typedef struct element {
    int64_t type, length, repetition, children;
    fl_span name;
    meaning meaning;
    int64_t bits;
    bool is_unsigned;
} element;

/* What a node has from those above it. */
typedef struct ancestry {
    fl_parquet_leaf so_far;
    int level, nesting;
    fl_span list_name; /* Set in the node that a LIST repeats. */
    bool is_element;   /* Of a list, so that its name is no part of the leaf's. */
} ancestry;

typedef struct walk {
    fl_thrift *thrift;
    fl_thrift_type type;
    int64_t left;
    fl_arena *arena;
    fl_parquet_schema *schema;
    fl_error *err;
} walk;

/* ConvertedType, which older writers give alone. */
static void take_converted_type(fl_thrift *thrift, fl_thrift_type type, element *out)
{
    enum {
        FIRST_UNSIGNED = 11,
        FIRST_SIGNED = 15
    };
    static const meaning meanings[] = { STRING,  MAP,     MAP,     LIST,      ENUM,      DECIMAL,
                                        DATE,    TIME,    TIME,    TIMESTAMP, TIMESTAMP, INTEGER,
                                        INTEGER, INTEGER, INTEGER, INTEGER,   INTEGER,   INTEGER,
                                        INTEGER, JSON,    BSON,    INTERVAL };
    uint64_t number = (uint64_t)fl_thrift_integer(thrift, type);
    out->meaning = number < FL_COUNT_OF(meanings) ? meanings[number] : UNKNOWN;
    out->is_unsigned = number < FIRST_SIGNED;
    out->bits = 8 << (number - FIRST_UNSIGNED) % 4;
}

static void take_logical_type(fl_thrift *thrift, fl_thrift_type type, element *out)
{
    FL_THRIFT_FIELDS (choice, thrift, type) {
        out->meaning = choice.id > NONE && choice.id < UNKNOWN ? (meaning)choice.id : UNKNOWN;
        FL_THRIFT_FIELDS (field, thrift, choice.type) {
            if (choice.id == INTEGER && field.id == 1)
                out->bits = fl_thrift_integer(thrift, field.type);
            else if (choice.id == INTEGER && field.id == 2)
                out->is_unsigned = field.type == FL_THRIFT_FALSE;
        }
    }
}

static element take_element(fl_thrift *thrift, fl_thrift_type type)
{
    element out = { .type = -1, .name = { thrift->rest.next, thrift->rest.next } };
    FL_THRIFT_FIELDS (field, thrift, type) {
        if (field.id == 1)
            out.type = fl_thrift_count(thrift, field.type, INT32_MAX);
        else if (field.id == 2)
            out.length = fl_thrift_integer(thrift, field.type);
        else if (field.id == 3)
            out.repetition = fl_thrift_count(thrift, field.type, REPEATED);
        else if (field.id == 4)
            out.name = fl_thrift_bytes(thrift, field.type);
        else if (field.id == 5)
            out.children = fl_thrift_count(thrift, field.type, INT32_MAX);
        else if (field.id == 6)
            take_converted_type(thrift, field.type, &out);
        else if (field.id == 10)
            take_logical_type(thrift, field.type, &out);
    }
    return out;
}

static const char *obstacle_of(const element *node)
{
    static const char *const obstacles[] = {
        [MAP] = "a map",
        [DECIMAL] = "a decimal",
        [DATE] = "a date",
        [TIME] = "a time",
        [TIMESTAMP] = "a timestamp",
        [INTERVAL] = "an interval",
        [ONLY_NULLS] = "of the type null",
        [VARIANT] = "a variant",
        [UNKNOWN] = "of an unknown type",
    };
    if (node->children == 0 && node->type == FL_PARQUET_INT96)
        return obstacles[TIMESTAMP];
    bool is_sound = node->type <= FL_PARQUET_FIXED_BYTES &&
                    (node->type != FL_PARQUET_FIXED_BYTES || (node->length > 0 && node->length <= INT32_MAX));
    return obstacles[is_sound || node->children > 0 ? node->meaning : UNKNOWN];
}

static fl_dtype dtype_of(const element *node)
{
    bool is_marked = node->meaning == INTEGER, is_unsigned = is_marked && node->is_unsigned;
    switch (node->type) {
    case FL_PARQUET_BOOLEAN:
        return FL_BOOL;
    case FL_PARQUET_INT32:
        if (is_marked && node->bits == 8)
            return is_unsigned ? FL_U8 : FL_I8;
        if (is_marked && node->bits == 16)
            return is_unsigned ? FL_U16 : FL_I16;
        return is_unsigned ? FL_U32 : FL_I32;
    case FL_PARQUET_INT64:
        return is_unsigned ? FL_U64 : FL_I64;
    case FL_PARQUET_FLOAT:
        return FL_F32;
    case FL_PARQUET_DOUBLE:
        return FL_F64;
    case FL_PARQUET_FIXED_BYTES:
        return node->meaning == FLOAT16 && node->length == 2 ? FL_F16 : FL_U8;
    default:
        return FL_U8;
    }
}

static fl_status add_leaf(walk *self, const element *node, const ancestry *own)
{
    fl_parquet_schema *schema = self->schema;
    if (schema->count == FL_PARQUET_MOST_LEAVES)
        return fl_fail(self->err, FL_ERR_DATA, "it has more columns than the limit of %d",
                       FL_PARQUET_MOST_LEAVES);
    schema->leaves =
        fl_arena_grow(self->arena, schema->leaves, (size_t)schema->count, sizeof(fl_parquet_leaf));
    if (!schema->leaves)
        return fl_fail_memory(self->err);
    fl_parquet_leaf *added = &schema->leaves[schema->count++];
    *added = own->so_far;
    fl_leaf *leaf = &added->leaf;
    added->type = (fl_parquet_type)node->type;
    added->levels.present[leaf->depth] = (uint8_t)own->level;
    leaf->dtype = dtype_of(node);
    leaf->length = node->type == FL_PARQUET_FIXED_BYTES && leaf->dtype == FL_U8 ? node->length : 0;
    if (node->type == FL_PARQUET_BYTES)
        leaf->kind = node->meaning == STRING || node->meaning == ENUM || node->meaning == JSON
                         ? FL_LEAF_TEXT
                         : FL_LEAF_BYTES;
    return FL_OK;
}

/* Whether the node that a LIST repeats only wraps the element. In older files it is the element itself. */
static bool wraps_element(const walk *self, const element *node, fl_span list_name)
{
    size_t length = fl_span_size(list_name);
    bool is_tuple = fl_span_size(node->name) > length &&
                    memcmp(node->name.next, list_name.next, length) == 0 &&
                    fl_span_is((fl_span){ node->name.next + length, node->name.end }, "_tuple");
    fl_thrift ahead = *self->thrift;
    return node->children == 1 && !is_tuple && !fl_span_is(node->name, "array") &&
           take_element(&ahead, self->type).repetition != REPEATED;
}

static fl_status add_name(walk *self, const element *node, ancestry *own)
{
    fl_leaf *leaf = &own->so_far.leaf;
    size_t length = fl_span_size(node->name);
    if (length + (leaf->name ? strlen(leaf->name) + 1 : 0) > FL_PARQUET_LONGEST_NAME)
        return fl_fail(self->err, FL_ERR_DATA, "a column's name is longer than the limit of %d bytes",
                       FL_PARQUET_LONGEST_NAME);
    leaf->name = fl_arena_printf(self->arena, "%s%s%.*s", leaf->name ? leaf->name : "", leaf->name ? "." : "",
                                 (int)length, (const char *)node->name.next);
    return leaf->name ? FL_OK : fl_fail_memory(self->err);
}

static void add_levels(const element *node, ancestry *own)
{
    fl_leaf *leaf = &own->so_far.leaf;
    fl_parquet_levels *levels = &own->so_far.levels;
    levels->parent = (uint8_t)own->level;
    own->level += node->repetition != REQUIRED;
    if (node->repetition == REPEATED && leaf->depth == FL_MOST_LISTS) {
        leaf->obstacle = "in more lists than the limit of 6";
    } else if (node->repetition == REPEATED) {
        levels->present[leaf->depth] = (uint8_t)(own->level - 1);
        levels->exists[++leaf->depth] = (uint8_t)own->level;
    }
}

static fl_status walk_children(walk *self, int64_t count, const ancestry *above)
{
    if (above->nesting == FL_PARQUET_DEEPEST)
        return fl_fail(self->err, FL_ERR_DATA, "its schema is deeper than the limit of %d levels",
                       FL_PARQUET_DEEPEST);
    fl_status status = FL_OK;
    for (; count > 0 && status == FL_OK && !self->thrift->is_bad; count--) {
        const element node = take_element(self->thrift, self->type);
        self->thrift->is_bad |= self->left-- <= 0;
        ancestry own = { above->so_far, above->level, above->nesting + 1 };
        fl_leaf *leaf = &own.so_far.leaf;
        bool is_repeated_by_list = above->list_name.next && node.repetition == REPEATED;
        if (!leaf->obstacle && !is_repeated_by_list && !above->is_element)
            status = add_name(self, &node, &own);
        leaf->obstacle = leaf->obstacle ? leaf->obstacle : obstacle_of(&node);
        add_levels(&node, &own);
        own.is_element = is_repeated_by_list && wraps_element(self, &node, above->list_name);
        if (node.meaning == LIST && node.children == 1)
            own.list_name = node.name;
        if (status == FL_OK && node.children > 0)
            status = walk_children(self, node.children, &own);
        else if (status == FL_OK && node.type >= 0)
            status = add_leaf(self, &node, &own);
    }
    return status;
}

fl_status fl_parquet_schema_take(fl_thrift *thrift, fl_thrift_type type, fl_arena *arena,
                                 fl_parquet_schema *schema, fl_error *err)
{
    *schema = (fl_parquet_schema){ 0 };
    walk self = { thrift, .arena = arena, .schema = schema, .err = err };
    self.left = fl_thrift_list(thrift, type, &self.type) - 1;
    fl_status status = walk_children(&self, take_element(thrift, self.type).children, &(ancestry){ 0 });
    thrift->is_bad |= self.left != 0;
    return status;
}
