/* A tensor's layout: its properties, and the views that change them. */
#include "core/tracer.h"
#include "lua/tables.h"

static hop_status push_integer(hop_frame *frame, int64_t value) {
  lua_pushinteger(frame->L, value);
  return HOP_OK;
}

static hop_status shape(hop_frame *frame) {
  hop_tensor copy = *hop_lua_self(frame);
  push_integers(frame->L, copy.shape.rank, copy.shape.length);
  return HOP_OK;
}

static hop_status strides(hop_frame *frame) {
  hop_tensor copy = *hop_lua_self(frame);
  push_integers(frame->L, copy.shape.rank, copy.strides);
  return HOP_OK;
}

static hop_status offset(hop_frame *frame) {
  return push_integer(frame, hop_lua_self(frame)->offset);
}

static hop_status ndim(hop_frame *frame) {
  return push_integer(frame, hop_lua_self(frame)->shape.rank);
}

static hop_status itemsize(hop_frame *frame) {
  return push_integer(frame, (int64_t)hop_dtype_size(hop_lua_self(frame)->dtype));
}

static hop_status dtype(hop_frame *frame) {
  lua_pushstring(frame->L, hop_dtype_name(hop_lua_self(frame)->dtype));
  return HOP_OK;
}

static hop_status device(hop_frame *frame) {
  lua_pushstring(frame->L, hop_device_name(hop_tensor_device(hop_lua_self(frame))).text);
  return HOP_OK;
}

const hop_lua_function hop_lua_properties[] = {
    {"shape", shape, .arguments = 1},       {"strides", strides, .arguments = 1},
    {"offset", offset, .arguments = 1},     {"ndim", ndim, .arguments = 1},
    {"itemsize", itemsize, .arguments = 1}, {"dtype", dtype, .arguments = 1},
    {"device", device, .arguments = 1},     {0},
};

static hop_status size(hop_frame *frame) {
  const hop_shape *lengths = &hop_lua_self(frame)->shape;
  int axis;
  HOP_TRY(
      hop_resolve_axis(frame->context, hop_lua_integer(frame, 2, "axis"), lengths->rank, &axis));
  return push_integer(frame, lengths->length[axis]);
}

static hop_status numel(hop_frame *frame) {
  return push_integer(frame, hop_tensor_numel(hop_lua_self(frame)));
}

static hop_status is_contiguous(hop_frame *frame) {
  lua_pushboolean(frame->L, hop_tensor_is_contiguous(hop_lua_self(frame)));
  return HOP_OK;
}

static hop_status data_ptr(hop_frame *frame) {
  HOP_TRY(hop_need_no_tracer(frame->context, "take a tensor's address"));
  return push_integer(frame, (intptr_t)hop_tensor_data(hop_lua_self(frame)));
}

static hop_status reshape(hop_frame *frame) {
  hop_tensor *t = hop_lua_self(frame);
  hop_shape to = hop_lua_integers(frame, 2, "shape");
  return hop_reshape(frame->context, t, to.rank, to.length, frame->results[0]);
}

static hop_status flatten(hop_frame *frame) {
  return hop_reshape(frame->context, hop_lua_self(frame), 1, (int64_t[]){-1}, frame->results[0]);
}

static hop_status expand(hop_frame *frame) {
  hop_tensor *t = hop_lua_self(frame);
  hop_shape to = hop_lua_integers(frame, 2, "shape");
  return hop_expand(frame->context, t, to.rank, to.length, frame->results[0]);
}

static hop_status permute(hop_frame *frame) {
  hop_tensor *t = hop_lua_self(frame);
  hop_shape axes = hop_lua_integers(frame, 2, "axes");
  return hop_permute(frame->context, t, axes.rank, axes.length, frame->results[0]);
}

static hop_status transpose(hop_frame *frame) {
  hop_tensor *t = hop_lua_self(frame);
  int64_t a = hop_lua_integer(frame, 2, "axis a"), b = hop_lua_integer(frame, 3, "axis b");
  return hop_transpose(frame->context, t, a, b, frame->results[0]);
}

static hop_status flip(hop_frame *frame) {
  hop_tensor *t = hop_lua_self(frame);
  hop_shape axes = {0};
  if (lua_isnil(frame->L, 2))
    for (; axes.rank < t->shape.rank; axes.rank++) axes.length[axes.rank] = axes.rank;
  else if (lua_istable(frame->L, 2))
    axes = hop_lua_integers(frame, 2, "axes");
  else
    axes = (hop_shape){1, {hop_lua_integer(frame, 2, "axes")}};
  return hop_flip(frame->context, t, axes.rank, axes.length, frame->results[0]);
}

static int64_t integer_or(hop_frame *frame, int index, const char *name, int64_t absent) {
  return lua_isnil(frame->L, index) ? absent : hop_lua_integer(frame, index, name);
}

static hop_status slice(hop_frame *frame) {
  hop_tensor *t = hop_lua_self(frame);
  int64_t axis = hop_lua_integer(frame, 2, "axis"), step = integer_or(frame, 5, "step", 1);
  int64_t start = integer_or(frame, 3, "start", step > 0 ? INT64_MIN : INT64_MAX);
  int64_t stop = integer_or(frame, 4, "stop", step > 0 ? INT64_MAX : INT64_MIN);
  return hop_slice(frame->context, t, axis, start, stop, step, frame->results[0]);
}

static hop_status select_index(hop_frame *frame) {
  hop_tensor *t = hop_lua_self(frame);
  int64_t axis = hop_lua_integer(frame, 2, "axis"), index = hop_lua_integer(frame, 3, "index");
  return hop_select(frame->context, t, axis, index, frame->results[0]);
}

static hop_status windows(hop_frame *frame) {
  hop_tensor *t = hop_lua_self(frame);
  int64_t axis = hop_lua_integer(frame, 2, "axis"), length = hop_lua_integer(frame, 3, "size");
  int64_t step = hop_lua_integer(frame, 4, "step");
  return hop_windows(frame->context, t, axis, length, step, frame->results[0]);
}

static hop_status squeeze(hop_frame *frame) {
  hop_tensor *t = hop_lua_self(frame);
  return hop_squeeze(frame->context, t, hop_lua_integer(frame, 2, "axis"), frame->results[0]);
}

static hop_status unsqueeze(hop_frame *frame) {
  hop_tensor *t = hop_lua_self(frame);
  return hop_unsqueeze(frame->context, t, hop_lua_integer(frame, 2, "axis"), frame->results[0]);
}

static hop_status as_strided(hop_frame *frame) {
  hop_tensor *t = hop_lua_self(frame);
  if (t->storage->is_placeholder)
    HOP_TRY(hop_need_no_tracer(frame->context, "choose the strides of a traced tensor"));
  hop_shape to = hop_lua_integers(frame, 2, "shape"), steps = hop_lua_integers(frame, 3, "strides");
  if (steps.rank != to.rank)
    hop_lua_refuse(frame, "strides %s must have as many entries as shape %s",
                   HOP_SHAPE_TEXT(&steps), HOP_SHAPE_TEXT(&to));
  return hop_as_strided(frame->context, t, to.rank, to.length, steps.length,
                        integer_or(frame, 4, "offset", t->offset), frame->results[0]);
}

const hop_lua_function hop_lua_views[] = {
    {"size", size, .arguments = 2},
    {"numel", numel, .arguments = 1},
    {"is_contiguous", is_contiguous, .arguments = 1},
    {"data_ptr", data_ptr, .arguments = 1},
    {"reshape", reshape, .arguments = 2, .tensors = 1},
    {"flatten", flatten, .arguments = 1, .tensors = 1},
    {"expand", expand, .arguments = 2, .tensors = 1},
    {"permute", permute, .arguments = 2, .tensors = 1},
    {"transpose", transpose, .arguments = 3, .tensors = 1},
    {"flip", flip, .arguments = 2, .tensors = 1},
    {"slice", slice, .arguments = 5, .tensors = 1},
    {"select", select_index, .arguments = 3, .tensors = 1},
    {"windows", windows, .arguments = 4, .tensors = 1},
    {"squeeze", squeeze, .arguments = 2, .tensors = 1},
    {"unsqueeze", unsqueeze, .arguments = 2, .tensors = 1},
    {"as_strided", as_strided, .arguments = 4, .tensors = 1},
    {0},
};
