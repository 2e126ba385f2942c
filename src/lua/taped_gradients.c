/* Runs a gradient rule step by step, and tells Lua of each step, so that the tapes which are
 * running can differentiate the gradient in its turn. */
#include <string.h>

#include "lua/gradients.h"
#include "lua/tables.h"
#include "ops/tape.h"

#define RUN_KEY "hop.taped_run"

/* A userdata, so that nothing leaks if Lua runs out of memory while the steps are handed over. */
typedef struct taped_run {
  hop_builder builder;
  hop_tape tape;
} taped_run;

static void end_run(taped_run *run) {
  hop_release_tape(&run->tape);
  hop_end_builder(&run->builder);
}

static int release_run(lua_State *L) {
  end_run(luaL_checkudata(L, 1, RUN_KEY));
  return 0;
}

static taped_run *push_run(lua_State *L) {
  return hop_lua_push_owner(L, sizeof(taped_run), RUN_KEY, release_run);
}

/* ---- From C's arguments to Lua's ---- */

/* A variable has one handle, which the list at HOP_VARIABLES holds. */
static hop_status push_tensor(hop_frame *frame, const hop_tape *tape, const hop_tensor *tensor) {
  int variable = hop_find_variable(tape, tensor);
  if (variable < 0) return hop_tensor_share(frame->context, tensor, hop_lua_push_tensor(frame));
  lua_rawgeti(frame->L, HOP_VARIABLES, variable + 1);
  return HOP_OK;
}

static hop_status push_tensors(hop_frame *frame, const hop_tape *tape, int count,
                               const hop_tensor *const *tensors) {
  lua_createtable(frame->L, count, 0);
  for (int i = 0; i < count; i++) {
    if (tensors[i])
      HOP_TRY(push_tensor(frame, tape, tensors[i]));
    else
      lua_pushboolean(frame->L, false);
    lua_rawseti(frame->L, -2, i + 1);
  }
  return HOP_OK;
}

static void push_pairs(lua_State *L, const hop_argument *pairs) {
  lua_createtable(L, pairs->count / 2, 0);
  for (int i = 0; i < pairs->count; i += 2) {
    push_integers(L, 2, &pairs->list[i]);
    lua_rawseti(L, -2, i / 2 + 1);
  }
}

static void push_number(lua_State *L, hop_scalar number) {
  if (number.is_real)
    lua_pushnumber(L, number.value.real);
  else
    lua_pushinteger(L, number.value.integer);
}

static hop_status push_argument(hop_frame *frame, const hop_tape *tape,
                                const hop_parameter *parameter, const hop_argument *argument) {
  lua_State *L = frame->L;
  if (argument->tensor) return push_tensor(frame, tape, argument->tensor);
  switch (parameter->kind) {
  case HOP_TENSORS: return push_tensors(frame, tape, argument->count, argument->tensors);
  case HOP_OPERAND:
  case HOP_NUMBER: push_number(L, argument->number); break;
  case HOP_INTEGER: lua_pushinteger(L, argument->integer); break;
  case HOP_BOOLEAN: lua_pushboolean(L, argument->integer != 0); break;
  case HOP_CHOICE: lua_pushstring(L, parameter->choices[argument->integer]); break;
  case HOP_SHAPE: push_integers(L, argument->shape.rank, argument->shape.length); break;
  case HOP_INTEGERS: push_integers(L, argument->count, argument->list); break;
  case HOP_PAIRS: push_pairs(L, argument); break;
  default: lua_pushboolean(L, false); /* an absent tensor */
  }
  return HOP_OK;
}

/* The arguments with which Lua would have made the step. */
static hop_status push_arguments(hop_frame *frame, const hop_tape *tape,
                                 const hop_taped_step *step) {
  lua_State *L = frame->L;
  const hop_op *op = step->op;
  int count = 0;
  lua_newtable(L);
  for (; op->inputs[count].name; count++) {
    if (count == 1 && strcmp(op->name, "to") == 0)
      lua_pushstring(L, hop_dtype_name((hop_dtype)step->inputs[count].integer));
    else
      HOP_TRY(push_argument(frame, tape, &op->inputs[count], &step->inputs[count]));
    lua_rawseti(L, -2, count + 1);
  }
  lua_newtable(L);
  for (int i = 0; op->options[i].name; i++) {
    if (!step->options[i].given) continue;
    HOP_TRY(push_argument(frame, tape, &op->options[i], &step->options[i]));
    lua_setfield(L, -2, op->options[i].name);
  }
  lua_rawseti(L, -2, count + 1);
  return HOP_OK;
}

static hop_status push_steps(hop_frame *frame, const hop_tape *tape) {
  lua_State *L = frame->L;
  lua_createtable(L, tape->step_count, 0);
  for (int i = 0; i < tape->step_count; i++) {
    const hop_taped_step *step = tape->steps[i];
    lua_createtable(L, 0, 3);
    set_text(L, "name", step->op->name);
    HOP_TRY(push_arguments(frame, tape, step));
    lua_setfield(L, -2, "arguments");
    HOP_TRY(push_tensors(frame, tape, step->result_count, step->results));
    lua_setfield(L, -2, "results");
    lua_rawseti(L, -2, i + 1);
  }
  return HOP_OK;
}

/* ---- The run ---- */

static hop_status run_on_tape(hop_frame *frame, hop_lua_backward *b, taped_run *run) {
  lua_State *L = frame->L;
  hop_tape *tape = &run->tape;
  bool wants_any;
  HOP_TRY(hop_lua_read_backward(frame, b, &wants_any));
  hop_begin_builder(&run->builder, b->call.home, NULL);
  hop_start_tape(tape, &run->builder);
  int given = (int)hop_lua_list_length(frame, HOP_VARIABLES, "the variables");
  for (int i = 0; i < given; i++) {
    lua_rawgeti(L, HOP_VARIABLES, i + 1);
    HOP_TRY(hop_add_variable(tape, hop_lua_tensor(frame, -1, "a variable")));
    lua_pop(L, 1);
  }
  if (wants_any) HOP_TRY(hop_build_backward(&run->builder, &b->backward));

  /* Finalizers may run from here on. Of the given variables, only the addresses are still used. */
  for (int i = given; i < tape->variable_count; i++) {
    HOP_TRY(hop_tensor_share(frame->context, tape->variables[i], hop_lua_push_tensor(frame)));
    lua_rawseti(L, HOP_VARIABLES, i + 1);
  }
  HOP_TRY(push_tensors(frame, tape, wants_any ? b->count : 0, b->backward.dx));
  return push_steps(frame, tape);
}

/* run_taped(…, variables) gives what run gives, and the steps that depend on
 * the variables. Those are a list of tensors, which must hold every dy. */
hop_status hop_lua_run_taped_backward(hop_frame *frame) {
  lua_State *L = frame->L;
  hop_lua_backward b;
  hop_lua_begin_backward(frame, &b);
  taped_run *run = push_run(L);
  hop_status status = run_on_tape(frame, &b, run);
  end_run(run);
  if (status != HOP_OK) return status;
  lua_rotate(L, frame->function->arguments + 1, 2);
  lua_settop(L, frame->function->arguments + 2);
  return HOP_OK;
}
