/* Runs code that has parameters of its own: the kernel of a file, or a function of a library.
 *
 * lua/hop/kernel/signature.lua gives the arguments as two flat lists, of types and of values. A
 * type is a dtype's name, "pointer" for the next tensor, "stream", or a brace round the fields of a
 * struct. Each argument starts at a multiple of 8 bytes, and fields lie as C has them. */
#include <dlfcn.h>
#include <string.h>

#include "core/numeric.h"
#include "lua/kernels.h"
#include "lua/libffi.h"

#define ENTRY_KEY "hop.entry"

enum { MOST_FIELDS = 512 };
enum { TYPES = 3, VALUES, FUNCTION, DETAIL }; /* positions on the stack */

/* A scalar or a pointer, or the start of a struct, whose fields follow it. */
typedef struct field {
  uint8_t code, size; /* a hop_ffi_code */
  bool is_in_struct;
  uint16_t offset;
} field;

/* The state of the opaque work. */
typedef struct foreign_call {
  char name[72];
  void (*function)(void);
  bool has_status;
  int stream_offset; /* or -1 */
  int field_count;
  field fields[MOST_FIELDS];
  hop_packed packed;
} foreign_call;

/* ---- Packing ---- */

static int round_up(int offset, int unit) { return (int)hop_divide_up(offset, unit) * unit; }

static hop_ffi_code code_of(hop_dtype dtype) {
  if (dtype == HOP_FLOAT32) return HOP_FFI_TYPE_FLOAT;
  if (dtype == HOP_FLOAT64) return HOP_FFI_TYPE_DOUBLE;
  return HOP_FFI_TYPE_UINT8 + 2 * __builtin_ctzll(hop_dtype_size(dtype)) +
         hop_dtypes[dtype].is_signed;
}

static hop_status pack(hop_frame *frame, const hop_user_call *call, hop_opaque *work,
                       foreign_call *foreign) {
  lua_State *L = frame->L;
  luaL_checktype(L, VALUES, LUA_TTABLE);
  HOP_TRY(hop_check_user_overlaps(call));
  *work = (hop_opaque){.name = call->name, .source = "hop.kernel"};
  hop_packed *packed = &foreign->packed;
  const hop_user_argument *next = call->arguments;
  bool is_in_struct = false;
  foreign->stream_offset = -1;
  for (int64_t i = 1, count = hop_lua_list_length(frame, TYPES, "types"); i <= count; i++) {
    lua_rawgeti(L, TYPES, i);
    const char *type = hop_lua_string(frame, -1, "a type");
    lua_pop(L, 1);
    if (*type == '}') {
      is_in_struct = false;
      continue;
    }
    field here = {HOP_FFI_TYPE_POINTER, sizeof(void *), is_in_struct, 0};
    bool is_pointer = strcmp(type, "pointer") == 0, is_stream = strcmp(type, "stream") == 0;
    uint64_t bits = 0;
    if (*type == '{') {
      here = (field){.code = HOP_FFI_TYPE_STRUCT};
    } else if (!is_pointer && !is_stream) {
      hop_dtype dtype;
      HOP_TRY(hop_dtype_from_name(frame->context, type, &dtype));
      lua_rawgeti(L, VALUES, i);
      bits = hop_scalar_bits(dtype, hop_lua_scalar(frame, -1, "a value"));
      lua_pop(L, 1);
      here.code = code_of(dtype);
      here.size = hop_dtype_size(dtype);
    }
    here.offset = round_up(packed->size, here.is_in_struct ? here.size : 8);
    packed->size = here.offset + here.size;
    if (packed->size > HOP_MAX_ARGUMENT_BYTES || foreign->field_count == MOST_FIELDS)
      return hop_refuse(frame->context, "the arguments hold more than %d values", MOST_FIELDS);
    memcpy(packed->bytes + here.offset, &bits, here.size);
    foreign->fields[foreign->field_count++] = here;
    is_in_struct |= *type == '{';
    if (is_stream) foreign->stream_offset = here.offset;
    if (!is_pointer || next == call->arguments + call->count) continue;
    if (next->tensor && hop_tensor_numel(next->tensor)) /* else the address stays NULL */
      packed->slot_of[hop_add_use(work, next->tensor, next->kind != HOP_USER_INPUT)] =
          here.offset / 8;
    next++;
  }
  packed->size = round_up(packed->size, 8);
  return HOP_OK;
}

/* ---- A file's kernel ---- */

static hop_status submit(hop_frame *frame, hop_user_call *call) {
  if (call->queue->device == HOP_CPU) return hop_refuse(frame->context, "a kernel needs a GPU");
  hop_shape list = hop_lua_integers(frame, DETAIL, "the grid");
  if (list.rank != 8) return hop_refuse(frame->context, "the grid must have 8 numbers");
  hop_user_grid grid = {.shared_bytes = list.length[6]};
  for (int axis = 0; axis < 3; axis++) {
    grid.blocks[axis] = list.length[axis];
    grid.threads[axis] = list.length[3 + axis];
  }
  hop_opaque work;
  foreign_call foreign = {0};
  HOP_TRY(pack(frame, call, &work, &foreign));
  luaL_checktype(frame->L, FUNCTION, LUA_TLIGHTUSERDATA);
  void *function = lua_touserdata(frame->L, FUNCTION);
  if (list.length[7]) HOP_TRY(hop_allow_shared_bytes(call->queue, function, (int)list.length[6]));
  return hop_launch_packed(call->queue, &work, function, grid, &foreign.packed);
}

/* After the values: a loaded kernel, and a list of the blocks and threads along x, y and z, the
 * shared bytes, and 1 if the kernel has never had that many. */
static hop_status launch_entry(hop_frame *frame) {
  hop_lua_with_user_call(frame, true, submit);
  return HOP_OK;
}

/* ---- A library's function ---- */

/* False if libffi refuses the types. */
static bool call_through_libffi(foreign_call *foreign, int *status) {
  hop_ffi_type types[MOST_FIELDS], *parameters[MOST_FIELDS], *elements[2 * MOST_FIELDS] = {0};
  void *arguments[MOST_FIELDS];
  unsigned count = 0, used = 0;
  for (int i = 0; i < foreign->field_count; i++) {
    field here = foreign->fields[i];
    types[i] = (hop_ffi_type){here.size, here.size, here.code, NULL};
    if (here.is_in_struct) {
      elements[used++] = &types[i];
      continue;
    }
    if (here.code == HOP_FFI_TYPE_STRUCT) types[i].elements = &elements[++used]; /* past a NULL */
    parameters[count] = &types[i];
    arguments[count++] = foreign->packed.bytes + here.offset;
  }
  hop_ffi_type integer = {4, 4, HOP_FFI_TYPE_SINT32, NULL}, none = {1, 1, HOP_FFI_TYPE_VOID, NULL};
  hop_ffi_interface interface;
  if (hop_libffi.prep_cif(&interface, HOP_FFI_DEFAULT_ABI, count,
                          foreign->has_status ? &integer : &none, parameters))
    return false;
  uint64_t result = 0;
  hop_libffi.call(&interface, foreign->function, &result, arguments);
  *status = foreign->has_status ? (int)result : 0;
  return true;
}

static hop_status run(hop_queue *queue, void *state, char *const *data, char *workspace) {
  (void)workspace;
  foreign_call foreign = *(foreign_call *)state; /* a program's state may serve again */
  for (int i = 0; i < foreign.packed.use_count; i++)
    memcpy(foreign.packed.bytes + foreign.packed.slot_of[i] * sizeof *data, &data[i], sizeof *data);
  if (foreign.stream_offset >= 0)
    memcpy(foreign.packed.bytes + foreign.stream_offset, &queue->stream, sizeof queue->stream);
  if (queue->device != HOP_CPU) {
    HOP_TRY(hop_gpu_activate((hop_gpu_queue *)queue));
    queue->context->launches++;
  }
  int status;
  if (!call_through_libffi(&foreign, &status))
    return hop_refuse(queue->context, "libffi cannot call %s on this processor", foreign.name);
  if (!status) return HOP_OK;
  return hop_fail(queue->context, HOP_ERROR_DEVICE, "%s returned the status %d", foreign.name,
                  status);
}

static hop_status enter(hop_frame *frame, hop_user_call *call) {
  hop_opaque work;
  foreign_call foreign = {.has_status = lua_toboolean(frame->L, DETAIL)};
  HOP_TRY(pack(frame, call, &work, &foreign));
  memcpy(&foreign.function, luaL_checkudata(frame->L, FUNCTION, ENTRY_KEY), sizeof(void *));
  strncpy(foreign.name, hop_lua_string(frame, DETAIL + 1, "entry"), sizeof foreign.name - 1);
  foreign.packed.use_count = work.use_count;
  work.run = run;
  work.state = &foreign;
  work.state_bytes = sizeof foreign;
  return hop_run_opaque(call->queue, &work);
}

/* After the values: a function from find_entry, whether it returns a status, and its name. */
static hop_status call_entry(hop_frame *frame) {
  hop_lua_with_user_call(frame, true, enter);
  return HOP_OK;
}

/* find_entry(library, name). The library stays open, since queued work and programs may use it. */
static hop_status find_entry(hop_frame *frame) {
  const char *path = hop_lua_string(frame, 1, "library"), *name = hop_lua_string(frame, 2, "entry");
  const char *problem = hop_load_libffi();
  if (problem) return hop_refuse(frame->context, "%s", problem);
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) return hop_refuse(frame->context, "cannot load %s", dlerror());
  void *function = dlsym(library, name);
  if (!function)
    return hop_refuse(frame->context, "%s has no function %s; in C++ it must be extern \"C\"", path,
                      name);
  *(void **)lua_newuserdatauv(frame->L, sizeof function, 0) = function;
  luaL_newmetatable(frame->L, ENTRY_KEY); /* so that no other address is ever called */
  lua_setmetatable(frame->L, -2);
  return HOP_OK;
}

const hop_lua_function hop_lua_foreign[] = {
    {"launch_entry", launch_entry, .arguments = 6},
    {"call_entry", call_entry, .arguments = 7},
    {"find_entry", find_entry, .arguments = 2, .part_of = "kernel"},
    {0},
};
