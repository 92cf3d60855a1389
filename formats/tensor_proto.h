/* TensorFlow's TensorProto, as tf.io.serialize_tensor and tf.make_tensor_proto write it. */
#pragma once

#include "base/error.h"
#include "formats/protobuf.h"
#include "model/tensor.h"

typedef struct fl_tensor_proto {
    fl_type type;
    fl_span message;
    fl_span content; /* The array's own bytes. If empty, the values are in a list for their type. */
    uint32_t list;   /* That list's field number. */
} fl_tensor_proto;

/* Whether bytes that could be anything start with a type, a shape and content of just that size. */
bool fl_tensor_proto_is_evident(fl_span bytes);

/* Read all but the values. Zeros may follow the message. A failure is FL_ERR_DATA. */
FL_NODISCARD fl_status fl_tensor_proto_open(fl_span bytes, fl_tensor_proto *out, fl_error *err);

/* `out` has room for the type. As in TensorFlow, a list that is too short repeats its last value. */
FL_NODISCARD fl_status fl_tensor_proto_read(const fl_tensor_proto *tensor, void *out, fl_error *err);
