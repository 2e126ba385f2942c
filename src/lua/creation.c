/* hop.tensor, hop.zeros and the other ways to make a tensor. */
#include <math.h>
#include <string.h>

#include "core/tracer.h"
#include "lua/binding.h"

typedef struct creation {
  hop_dtype dtype;
  hop_device device;
  bool has_device, takes_shape, has_shape;
  hop_shape shape;
} creation;

/* The options are the last argument. `o` comes with its defaults. */
static hop_status read_options(hop_frame *frame, creation *o) {
  int index = frame->function->arguments;
  for (const char *name = NULL; (name = hop_lua_next_option(frame, index, name));) {
    if (strcmp(name, "dtype") == 0) {
      HOP_TRY(hop_dtype_from_name(frame->context, hop_lua_string(frame, -1, name), &o->dtype));
    } else if (strcmp(name, "device") == 0) {
      HOP_TRY(hop_lua_device(frame, -1, &o->device));
      o->has_device = true;
    } else if (strcmp(name, "shape") == 0 && o->takes_shape) {
      o->shape = hop_lua_integers(frame, -1, name);
      o->has_shape = true;
    } else {
      hop_lua_refuse_option(
          frame, name, (const char *[]){"dtype", "device", o->takes_shape ? "shape" : NULL, NULL});
    }
  }
  return o->has_device ? HOP_OK : hop_default_device(frame->context, &o->device);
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

static hop_status empty_like(hop_frame *frame) {
  const hop_tensor *model = hop_lua_self(frame);
  creation o = {model->dtype, hop_tensor_device(model), .has_device = true, .shape = model->shape};
  HOP_TRY(read_options(frame, &o));
  return hop_empty(frame->context, o.shape.rank, o.shape.length, o.dtype, o.device,
                   frame->results[0]);
}

static hop_status filled(hop_frame *frame, hop_status (*make_empty)(hop_frame *),
                         hop_scalar value) {
  HOP_TRY(make_empty(frame));
  return value.is_real ? hop_fill(frame->context, *frame->results[0], value.value.real)
                       : hop_fill_integer(frame->context, *frame->results[0], value.value.integer);
}

static const hop_scalar zero = {false, {.integer = 0}}, one = {false, {.integer = 1}};

static hop_status zeros(hop_frame *frame) { return filled(frame, empty, zero); }
static hop_status ones(hop_frame *frame) { return filled(frame, empty, one); }
static hop_status zeros_like(hop_frame *frame) { return filled(frame, empty_like, zero); }
static hop_status ones_like(hop_frame *frame) { return filled(frame, empty_like, one); }

static hop_status full(hop_frame *frame) {
  return filled(frame, empty, hop_lua_scalar(frame, 2, "value"));
}

static hop_status full_like(hop_frame *frame) {
  return filled(frame, empty_like, hop_lua_scalar(frame, 2, "value"));
}

static int64_t read_length(hop_frame *frame, int index, const char *name) {
  int64_t length = hop_lua_integer(frame, index, name);
  if (length < 0)
    hop_lua_refuse(frame, "%s must not be negative, got %lld", name, (long long)length);
  return length;
}

typedef struct finite_number {
  double real;
  bool is_whole;
  int64_t integer; /* if it is whole */
} finite_number;

static finite_number read_finite(hop_frame *frame, int index, const char *name) {
  double real = lua_type(frame->L, index) == LUA_TNUMBER ? lua_tonumber(frame->L, index) : NAN;
  if (!isfinite(real))
    hop_lua_refuse(frame, "%s must be a finite number, got %s", name,
                   hop_lua_describe(frame, index).text);
  int is_whole;
  int64_t integer = lua_tointegerx(frame->L, index, &is_whole);
  return (finite_number){real, is_whole, integer};
}

/* Unsigned, since the ends may be further apart than an int64 can say. */
static uint64_t count_integers(int64_t start, int64_t stop, int64_t step) {
  uint64_t span = (uint64_t)stop - (uint64_t)start, stride = (uint64_t)step;
  if (step < 0) span = -span, stride = -stride;
  return span / stride + (span % stride != 0);
}

static hop_status arange(hop_frame *frame) {
  if (frame->given > 1) hop_lua_put_options_last(frame);
  bool has_start = !lua_isnil(frame->L, 2), has_step = !lua_isnil(frame->L, 3);
  finite_number start = {0, true, 0}, step = {1, true, 1};
  if (has_start || has_step) start = read_finite(frame, 1, "start");
  finite_number stop = read_finite(frame, has_start || has_step ? 2 : 1, "stop");
  if (has_step) step = read_finite(frame, 3, "step");
  bool is_whole = start.is_whole && stop.is_whole && step.is_whole;
  bool rises = is_whole ? start.integer < stop.integer : start.real < stop.real;
  bool falls = is_whole ? start.integer > stop.integer : start.real > stop.real;
  if (step.real == 0 || (step.real > 0 ? falls : rises))
    hop_lua_refuse(frame, "a step of %.14g does not lead from %.14g to %.14g", step.real,
                   start.real, stop.real);
  double count = is_whole ? (double)count_integers(start.integer, stop.integer, step.integer)
                          : ceil((stop.real - start.real) / step.real);
  if (!hop_is_whole(count)) hop_lua_refuse(frame, "%.14g elements are too many", count);
  HOP_TRY(make(frame, (hop_shape){1, {(int64_t)count}}, is_whole ? HOP_INT64 : HOP_FLOAT32));
  hop_tensor *t = *frame->results[0];
  return is_whole ? hop_fill_integer_range(frame->context, t, start.integer, step.integer)
                  : hop_fill_range(frame->context, t, start.real, step.real);
}

static hop_status linspace(hop_frame *frame) {
  double first = read_finite(frame, 1, "first").real, last = read_finite(frame, 2, "last").real;
  HOP_TRY(make(frame, (hop_shape){1, {read_length(frame, 3, "count")}}, HOP_FLOAT32));
  return hop_fill_linspace(frame->context, *frame->results[0], first, last);
}

static hop_status eye(hop_frame *frame) {
  if (frame->given > 1) hop_lua_put_options_last(frame);
  int64_t rows = read_length(frame, 1, "n");
  int64_t columns = lua_isnil(frame->L, 2) ? rows : read_length(frame, 2, "columns");
  HOP_TRY(make(frame, (hop_shape){2, {rows, columns}}, HOP_FLOAT32));
  return hop_fill_eye(frame->context, *frame->results[0]);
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
    {"arange", arange, .arguments = 4, .tensors = 1},
    {"linspace", linspace, .arguments = 4, .tensors = 1},
    {"eye", eye, .arguments = 3, .tensors = 1},
    {"rand", uniform, .arguments = 2, .tensors = 1},
    {"randn", normal, .arguments = 2, .tensors = 1},
    {"randint", randint, .arguments = 4, .tensors = 1},
    {"seed", seed, .arguments = 1},
    {"is_tensor", is_tensor, .arguments = 1},
    {0},
};

const hop_lua_function hop_lua_creation_methods[] = {
    {"empty_like", empty_like, .arguments = 2, .tensors = 1},
    {"zeros_like", zeros_like, .arguments = 2, .tensors = 1},
    {"ones_like", ones_like, .arguments = 2, .tensors = 1},
    {"full_like", full_like, .arguments = 3, .tensors = 1},
    {0},
};
