/* JSON's values as a column: the type that the first of them suggest, and each one as a tensor of that type.
 */
#pragma once

#include "formats/json.h"
#include "model/context.h"

/* What a key's values have had in common. Zeroed: there has been none. */
typedef struct fl_json_survey {
    bool is_seen;
    bool is_irregular; /* There were objects, lists of unequal lists, or values of unlike kinds or depths. */
    bool exceeds_int64, has_negatives;
    fl_json_kind element; /* FL_JSON_NULL while all lists were empty. */
    int rank;
} fl_json_survey;

/* `value` is not null. */
void fl_json_survey_add(fl_json_survey *survey, const fl_json *value);

/* Lists are dimensions, of any size. Irregular values are one string each, of their JSON. */
fl_type fl_json_survey_type(const fl_json_survey *survey);

/* `type` may leave its sizes and its rank open. The message of FL_ERR_DATA gives only the cause. */
FL_NODISCARD fl_status fl_json_to_tensor(const fl_json *value, const fl_type *type, fl_context *context,
                                         fl_tensor *out);

/* Text as a string of rank 0. */
FL_NODISCARD fl_status fl_text_to_tensor(fl_span text, fl_context *context, fl_tensor *out);
