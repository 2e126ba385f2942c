/* hop.tensor, hop.zeros and the other ways to make a tensor. */
#include <string.h>

#include "core/tracer.h"
#include "lua/binding.h"

typedef struct creation {
  hop_dtype dtype;
  hop_device device;
  bool takes_shape, has_shape;
  hop_shape shape;
} creation;

/* The options are the last argument. `o` comes with its defaults. */
static hop_status read_options(hop_frame *frame, creation *o) {
  int index = frame->function->arguments;
  bool has_device = false;
  for (const char *name = NULL; (name = hop_lua_next_option(frame, index, name));) {
    if (strcmp(name, "dtype") == 0) {
      HOP_TRY(hop_dtype_from_name(frame->context, hop_lua_string(frame, -1, name), &o->dtype));
    } else if (strcmp(name, "device") == 0) {
      HOP_TRY(hop_lua_device(frame, -1, &o->device));
      has_device = true;
    } else if (strcmp(name, "shape") == 0 && o->takes_shape) {
      o->shape = hop_lua_integers(frame, -1, name);
      o->has_shape = true;
    } else {
      hop_lua_refuse(frame, "unknown option \"%.60s\"; the options are dtype, device%s", name,
                     o->takes_shape ? ", shape" : "");
    }
  }
  return has_device ? HOP_OK : hop_default_device(frame->context, &o->device);
}

static hop_status make(hop_frame *frame, hop_shape shape, hop_dtype default_dtype) {
  creation o = {.dtype = default_dtype};
  HOP_TRY(read_options(frame, &o));
  return hop_empty(frame->context, shape.rank, shape.length, o.dtype, o.device, frame->results[0]);
}

static hop_status tensor(hop_frame *frame) {
  creation o = {.dtype = HOP_FLOAT32, .takes_shape = true};
  HOP_TRY(read_options(frame, &o));
  return hop_lua_read_data(frame, 1, "data", o.has_shape ? &o.shape : NULL, o.dtype, false,
                           o.device, frame->results[0]);
}

static hop_status empty(hop_frame *frame) {
  return make(frame, hop_lua_integers(frame, 1, "shape"), HOP_FLOAT32);
}

static hop_status zeros(hop_frame *frame) {
  HOP_TRY(empty(frame));
  return hop_fill_integer(frame->context, *frame->results[0], 0);
}

static hop_status ones(hop_frame *frame) {
  HOP_TRY(empty(frame));
  return hop_fill_integer(frame->context, *frame->results[0], 1);
}

static hop_status full(hop_frame *frame) {
  hop_scalar value = hop_lua_scalar(frame, 2, "value");
  HOP_TRY(empty(frame));
  return value.is_real ? hop_fill(frame->context, *frame->results[0], value.value.real)
                       : hop_fill_integer(frame->context, *frame->results[0], value.value.integer);
}

static hop_status arange(hop_frame *frame) {
  int64_t count = hop_lua_integer(frame, 1, "n");
  if (count < 0) hop_lua_refuse(frame, "n must not be negative, got %lld", (long long)count);
  HOP_TRY(make(frame, (hop_shape){1, {count}}, HOP_INT64));
  return hop_fill_arange(frame->context, *frame->results[0]);
}

static hop_status uniform(hop_frame *frame) {
  HOP_TRY(empty(frame));
  return hop_fill_rand(frame->context, *frame->results[0]);
}

static hop_status normal(hop_frame *frame) {
  HOP_TRY(empty(frame));
  return hop_fill_randn(frame->context, *frame->results[0]);
}

static hop_status randint(hop_frame *frame) {
  int64_t low = hop_lua_integer(frame, 1, "low"), high = hop_lua_integer(frame, 2, "high");
  HOP_TRY(make(frame, hop_lua_integers(frame, 3, "shape"), HOP_INT64));
  return hop_fill_randint(frame->context, *frame->results[0], low, high);
}

static hop_status seed(hop_frame *frame) {
  HOP_TRY(hop_need_no_tracer(frame->context, "restart the random sequence"));
  hop_seed(frame->context, (uint64_t)hop_lua_integer(frame, 1, "n"));
  return HOP_OK;
}

static hop_status is_tensor(hop_frame *frame) {
  lua_pushboolean(frame->L, hop_lua_slot(frame, 1) != NULL);
  return HOP_OK;
}

const hop_lua_function hop_lua_creation[] = {
    {"tensor", tensor, .arguments = 2, .tensors = 1},
    {"empty", empty, .arguments = 2, .tensors = 1},
    {"zeros", zeros, .arguments = 2, .tensors = 1},
    {"ones", ones, .arguments = 2, .tensors = 1},
    {"full", full, .arguments = 3, .tensors = 1},
    {"arange", arange, .arguments = 2, .tensors = 1},
    {"rand", uniform, .arguments = 2, .tensors = 1},
    {"randn", normal, .arguments = 2, .tensors = 1},
    {"randint", randint, .arguments = 4, .tensors = 1},
    {"seed", seed, .arguments = 1},
    {"is_tensor", is_tensor, .arguments = 1},
    {0},
};
