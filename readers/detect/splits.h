/* Telling a dataset's training rows from those that are held out, by the names of its files and folders. */
#pragma once

#include "readers/detect/detection.h"

/* In rising order of fitness for training. */
typedef enum fl_split {
    FL_SPLIT_TEST,
    FL_SPLIT_VALIDATION,
    FL_SPLIT_UNNAMED,
    FL_SPLIT_TRAINVAL,
    FL_SPLIT_TRAIN
} fl_split;

/* As "train", "valset" or "xTest", in any case. */
fl_split fl_split_of_word(const char *word);

/* By the last such word in it, as in "pets-train.tfrecord", "val2017" or "xTest.npy". `others`, if given,
 * gets the words that name no split. */
fl_split fl_split_named_in(const char *name, fl_phrase *others);

/* What sorted paths all start with, which says nothing of any one, as in /data/test/pets-train. */
size_t fl_shared_length(const char *first, const char *last);

/* These two do as the detection's `splits` says: they take all, take the training part, or fail. */
void fl_choose_split_files(fl_detection *detection);

/* `folder` itself, or one like train/ that lies beside one like val/, up to three levels down. */
const char *fl_choose_split_folder(fl_detection *detection, const char *folder);
