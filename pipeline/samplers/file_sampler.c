#include "pipeline/samplers/sampler.h"
#include "pipeline/stages/epoch_tables.h"

enum {
    SHUFFLE_FILES,
    SHUFFLE_ROWS
};

typedef struct file_params {
    int shuffle;
} file_params;

typedef struct by_file {
    fl_sampler sampler;
    int64_t files;
    int64_t *starts;         /* Of each file's rows, and their end. */
    fl_epoch_tables *places; /* Where each file of an epoch's order starts. */
} by_file;

static int64_t file_at(const by_file *self, int64_t epoch, int64_t turn)
{
    return fl_permute(fl_sampler_epoch_key(&self->sampler, (fl_place){ epoch }), self->files, turn);
}

static void place_files(const void *owner, int64_t epoch, int64_t *places)
{
    const by_file *self = owner;
    for (int64_t turn = 0, position = 0; turn < self->files; turn++) {
        int64_t file = file_at(self, epoch, turn);
        places[turn] = position;
        position += self->starts[file + 1] - self->starts[file];
    }
}

static fl_status count_rows(by_file *self, fl_source *reader, fl_error *err)
{
    fl_status status = FL_OK;
    for (int file = 0; file < self->files && status == FL_OK; file++) {
        fl_file_place place = { file };
        int64_t first = 0;
        for (fl_row_block block = { 1 }; block.end > first && status == FL_OK;)
            status = reader->methods->files->next_block(reader, &place, &first, &block, err);
        self->starts[file + 1] = self->starts[file] + place.record;
    }
    return status;
}

static fl_status file_bind(const void **state, fl_source *inner, fl_environment *environment, fl_error *err)
{
    fl_source *reader = fl_source_beneath_maps(inner);
    if (!reader->methods->files)
        return fl_fail(err, FL_ERR_JOB,
                       "it must be the first order after a source that reads files of records");
    fl_status status;
    by_file *self = fl_sampler_begin(state, sizeof *self, inner, environment, &status, err);
    if (!self)
        return status;
    self->files = reader->methods->files->count(reader);
    self->starts = fl_arena_new(&environment->arena, (size_t)self->files + 1, sizeof *self->starts);
    self->places = fl_epoch_tables_create(self->files, place_files, self, &environment->arena);
    return self->starts && self->places ? count_rows(self, reader, err) : fl_fail_memory(err);
}

static fl_place file_locate(const void *state, int64_t rows, fl_place position)
{
    const by_file *self = state;
    bool moves_files = ((const file_params *)self->sampler.params)->shuffle == SHUFFLE_FILES;
    /* The last turn that starts at or before the position. Others that start there are empty. */
    int64_t turn = 0, start = 0;
    for (int64_t count = self->files, half; (half = count / 2) > 0; count -= half) {
        int64_t tried =
            moves_files
                ? fl_epoch_tables_locate(self->places, (fl_place){ position.epoch, turn + half }).index
                : self->starts[turn + half];
        if (tried <= position.index) {
            turn += half;
            start = tried;
        }
    }
    uint64_t key = fl_key(fl_sampler_epoch_key(&self->sampler, position), (uint64_t)turn);
    position.index = moves_files
                         ? self->starts[file_at(self, position.epoch, turn)] + position.index - start
                         : start + fl_permute(key, self->starts[turn + 1] - start, position.index - start);
    return position;
}

const fl_def fl_stage_file_sampler = {
    .role = FL_ROLE_ORDER,
    .name = "file_sampler",
    .summary = "Read one file of records after another, and shuffle either the files or each one's rows.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(
                CHOICE, file_params, shuffle, .preset = "files",
                .choices = (const char *const[]){ "files", "rows", NULL },
                .help = "What gets a new order in each epoch, as with MindSpore's Shuffle.FILES and INFILE."),
            { 0 },
        },
    .order = &(const fl_order){ FL_SAMPLER_ORDER, .bind = file_bind, .locate = file_locate, .varies = true },
};
