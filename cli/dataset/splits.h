/* Telling a dataset's training rows from those that are held out, by the names of its files and folders. */
#pragma once

#include "cli/dataset/records.h"
#include "feedline/feedline.h"

/* In rising order of fitness for training. */
typedef enum split {
    SPLIT_TEST,
    SPLIT_VALIDATION,
    SPLIT_UNNAMED,
    SPLIT_TRAINVAL,
    SPLIT_TRAIN
} split;

/* By the last such word in it, as in "pets-train.tfrecord", "val2017" or "xTest.npy". */
split split_named_in(const char *name);

/* What a mixture's parts are called. Both are NULL if it is no mixture. */
typedef struct mixture {
    char *training; /* NULL too if there are only held-out parts. */
    char *held_out;
    bool has_several; /* Of the folders: more than one place is split. */
} mixture;

/* If some files are held out and some are of another split, keep only those to train on. */
mixture keep_training_files(record_files *files);

/* Folders like train/ and val/, in this one or a little deeper, with data that `holds_data` accepts. */
mixture find_split_folders(const char *path, bool (*holds_data)(const char *folder));

void mixture_free(mixture *parts);
