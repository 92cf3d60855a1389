/* Where each document lies in its file. Megatron's index is read a page at a time, when one is first needed.
 */
#pragma once

#include "readers/tokens/files.h"

#define FL_PAGE_DOCUMENTS 16384
#define FL_DOCUMENTS_PER_START 16

/* One malloc() block, of 4.5 bytes a document. */
typedef struct fl_document_page {
    int64_t *starts; /* In tokens, of the first document and every so many after it. */
    uint32_t lengths[];
} fl_document_page;

/* Make room for the pages, which are freed with the arena. */
FL_NODISCARD fl_status fl_documents_init(fl_token_files *files, fl_arena *arena, fl_error *err);

/* From any thread. A document's number counts from its file's start, here and below. */
FL_NODISCARD fl_status fl_document_load(const fl_token_file *file, int64_t document, fl_error *err);

FL_NODISCARD fl_status fl_documents_load_all(const fl_token_files *files, fl_error *err);

/* These two are for a document that has been loaded. */
static inline int64_t fl_document_length(const fl_token_file *file, int64_t document)
{
    return file->index ? file->pages[document / FL_PAGE_DOCUMENTS]->lengths[document % FL_PAGE_DOCUMENTS]
                       : file->tokens / file->documents;
}

int64_t fl_document_start(const fl_token_file *file, int64_t document);
