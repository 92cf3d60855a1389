#include "readers/tokens/documents.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/threads.h"

static int64_t page_count(const fl_token_file *file)
{
    return file->index ? fl_divide_up(file->documents, FL_PAGE_DOCUMENTS) : 0;
}

static void free_pages(void *argument)
{
    const fl_token_files *files = argument;
    for (const fl_token_file *file = files->files; file < files->files + files->count; file++)
        for (int64_t i = 0; file->pages && i < page_count(file); i++)
            free(file->pages[i]);
}

fl_status fl_documents_init(fl_token_files *files, fl_arena *arena, fl_error *err)
{
    for (fl_token_file *file = files->files; file < files->files + files->count; file++) {
        if (file->documents == 0 && file->tokens > 0)
            return fl_fail(err, FL_ERR_DATA, "%s: it lists tokens and no documents; write it again",
                           file->index->object.path);
        if (page_count(file) > 0 &&
            !(file->pages = fl_arena_new(arena, (size_t)page_count(file), sizeof *file->pages)))
            return fl_fail_memory(err);
    }
    return fl_arena_on_free(arena, free_pages, files, err);
}

/* A walk along an index's sequences, of which it holds a page's worth. */
typedef struct walk {
    const fl_token_file *file;
    int64_t next, end;   /* The sequences that are left. */
    int64_t held, taken; /* In the two lists. */
    uint64_t offset;     /* Where the next one must start. */
    int64_t *first_sequences, *offsets;
    int32_t *lengths;
} walk;

static fl_status refuse(const walk *self, const char *cause, int64_t number, fl_error *err)
{
    return fl_fail(err, FL_ERR_DATA, "%s: the index is damaged: %s %" PRId64 "; fetch or write it again",
                   self->file->index->object.path, cause, number);
}

/* Also the offset after the last of them, so that no gap can lie between two pages. */
static fl_status read_sequences(walk *self, fl_error *err)
{
    const fl_token_file *file = self->file;
    self->held = FL_MIN(self->end - self->next, FL_PAGE_DOCUMENTS);
    self->taken = 0;
    bool is_last = self->next + self->held == file->header.sequences;
    self->offsets[self->held] = (int64_t)file->data.size;
    fl_status status = fl_data_file_peek(file->index, fl_megatron_length_at(self->next),
                                         (size_t)self->held * sizeof(int32_t), self->lengths, err);
    return status == FL_OK
               ? fl_data_file_peek(file->index, fl_megatron_offset_at(&file->header, self->next),
                                   (size_t)(self->held + !is_last) * sizeof(int64_t), self->offsets, err)
               : status;
}

/* The tokens in the sequences up to `end`. */
static inline fl_status add_sequences(walk *self, int64_t end, uint32_t *sum, fl_error *err)
{
    size_t width = self->file->header.width;
    for (*sum = 0; self->next < end; self->next++) {
        fl_status status = self->taken == self->held ? read_sequences(self, err) : FL_OK;
        if (status != FL_OK)
            return status;
        int32_t length = self->lengths[self->taken++];
        self->offset += (uint64_t)length * width;
        if (length < 0 || self->offset != (uint64_t)self->offsets[self->taken] ||
            self->offset > self->file->data.size || __builtin_add_overflow(*sum, length, sum))
            return refuse(self, "the lengths and the offsets disagree at sequence", self->next, err);
    }
    return FL_OK;
}

static fl_status fill_page(walk *self, int64_t first, int64_t count, fl_document_page *page, fl_error *err)
{
    const fl_token_file *file = self->file;
    const int64_t *sequences = self->first_sequences;
    fl_status status = fl_data_file_peek(file->index, fl_megatron_document_at(&file->header, first),
                                         (size_t)(count + 1) * sizeof *sequences, self->first_sequences, err);
    for (int64_t i = 0; i <= count && status == FL_OK; i++) {
        int64_t least = first + i == file->documents ? file->header.sequences : i > 0 ? sequences[i - 1] : 0;
        if (sequences[i] < least || sequences[i] > (first + i == 0 ? 0 : file->header.sequences))
            status = refuse(self, "the sequences are out of order at document", first + i, err);
    }
    if (status != FL_OK)
        return status;
    self->next = sequences[0];
    self->end = sequences[count];
    if ((status = read_sequences(self, err)) != FL_OK)
        return status;
    size_t width = file->header.width;
    self->offset = (uint64_t)self->offsets[0];
    if (self->offset % width != 0 || self->offset > (self->next == 0 ? 0 : file->data.size))
        return refuse(self, "the lengths and the offsets disagree at sequence", self->next, err);
    for (int64_t i = 0; i < count && status == FL_OK; i++) {
        if (i % FL_DOCUMENTS_PER_START == 0)
            page->starts[i / FL_DOCUMENTS_PER_START] = (int64_t)(self->offset / width);
        status = add_sequences(self, sequences[i + 1], &page->lengths[i], err);
    }
    return status;
}

static fl_status load_page(const fl_token_file *file, int64_t number, fl_error *err)
{
    int64_t first = number * FL_PAGE_DOCUMENTS, count = FL_MIN(file->documents - first, FL_PAGE_DOCUMENTS);
    size_t lengths_size = fl_round_up((size_t)count * sizeof(uint32_t), sizeof(int64_t)),
           held = (size_t)FL_MIN(file->header.sequences, FL_PAGE_DOCUMENTS) + 1;
    fl_document_page *page = malloc(sizeof *page + lengths_size +
                                    (size_t)fl_divide_up(count, FL_DOCUMENTS_PER_START) * sizeof(int64_t));
    int64_t *room = malloc(((size_t)count + 1 + 2 * held) * sizeof *room);
    fl_status status = page && room ? FL_OK : fl_fail_memory(err);
    if (status == FL_OK) {
        page->starts = (int64_t *)((char *)page->lengths + lengths_size);
        walk self = { file, .first_sequences = room, .offsets = room + count + 1,
                      .lengths = (int32_t *)(room + count + 1 + held) };
        status = fill_page(&self, first, count, page, err);
    }
    free(room);
    /* Another thread may have been quicker. */
    if (status != FL_OK ||
        !atomic_compare_exchange_strong(&file->pages[number], &(fl_document_page *){ NULL }, page))
        free(page);
    return status;
}

fl_status fl_document_load(const fl_token_file *file, int64_t document, fl_error *err)
{
    int64_t page = document / FL_PAGE_DOCUMENTS;
    return !file->index || file->pages[page] ? FL_OK : load_page(file, page, err);
}

/* Each task takes the pages that start within one page's worth of all the files' documents. */
static fl_status load_stretch(void *argument, int64_t number, fl_error *err)
{
    const fl_token_files *files = argument;
    int64_t end = FL_MIN((number + 1) * FL_PAGE_DOCUMENTS, files->documents);
    fl_status status =
        files->files->data.environment->cancelled ? fl_fail(err, FL_ERR_CANCELLED, "cancelled") : FL_OK;
    for (int64_t next = number * FL_PAGE_DOCUMENTS; next < end && status == FL_OK;) {
        const fl_token_file *file = fl_file_of_document(files, next);
        int64_t own = next - file->first_document;
        if (own % FL_PAGE_DOCUMENTS == 0)
            status = fl_document_load(file, own, err);
        next =
            file->first_document + FL_MIN(own - own % FL_PAGE_DOCUMENTS + FL_PAGE_DOCUMENTS, file->documents);
    }
    return status;
}

fl_status fl_documents_load_all(const fl_token_files *files, fl_error *err)
{
    return fl_parallel_try(files->threads, fl_divide_up(files->documents, FL_PAGE_DOCUMENTS), load_stretch,
                           (void *)files, err);
}

int64_t fl_document_start(const fl_token_file *file, int64_t document)
{
    if (!file->index)
        return document * fl_document_length(file, document);
    const fl_document_page *page = file->pages[document / FL_PAGE_DOCUMENTS];
    int64_t own = document % FL_PAGE_DOCUMENTS, start = page->starts[own / FL_DOCUMENTS_PER_START];
    for (int64_t i = own - own % FL_DOCUMENTS_PER_START; i < own; i++)
        start += page->lengths[i];
    return start;
}
