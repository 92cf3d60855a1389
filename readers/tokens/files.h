/* Files of tokens, and where in each they lie. Only headers are read. */
#pragma once

#include "formats/megatron.h"
#include "readers/data_file.h"
#include "readers/detect/detection.h"

typedef struct fl_token_file {
    fl_data_file data;
    fl_dtype dtype;
    uint64_t offset;                     /* Of its first token, in bytes. */
    int64_t tokens, documents;           /* Without an index, its documents are equally long. */
    int64_t first_token, first_document; /* Among those of all the files. */

    /* Only beside Megatron's index. */
    fl_data_file *index;
    fl_megatron_header header;
    struct fl_document_page *_Atomic *pages; /* See readers/tokens/documents.h. */
} fl_token_file;

typedef struct fl_token_files {
    int count;
    fl_token_file *files;
    fl_dtype dtype;
    int64_t tokens, documents;
    const char *patterns; /* For messages. */
    int threads;          /* For looking into them. */
    bool is_remote;
} fl_token_files;

/* `stated` may be FL_ANY_DTYPE. The result lives in the environment's arena. */
FL_NODISCARD fl_status fl_token_files_open(fl_texts patterns, fl_dtype stated, bool mixes_splits,
                                           fl_environment *environment, fl_token_files *out, fl_error *err);

/* The file that has this token, or this document. */
const fl_token_file *fl_file_of_token(const fl_token_files *files, int64_t token);
const fl_token_file *fl_file_of_document(const fl_token_files *files, int64_t document);

fl_claim fl_tokens_claim(fl_detection *detection, fl_match *file);
