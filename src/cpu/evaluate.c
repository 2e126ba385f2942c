/* Runs a pass of a formula on a box. */
#include "cpu/cpu.h"

enum { NONE = -1 };

void hop_cpu_count(const hop_cpu_formula *formula, const hop_form *form, const hop_box *box,
                   int64_t *values) {
  const hop_plan *plan = formula->plan;
  values[0] = hop_value_in(plan, form, box);
  int64_t size = 1;
  for (int i = 0, axis = formula->innermost; i < plan->rank;
       i++, axis = (axis ? axis : plan->rank) - 1) {
    formula->loops->count_on(values, size, box->length[axis], form->step[axis]);
    size *= box->length[axis];
  }
}

/* The box as the values that move along some axes see it. */
typedef struct packing {
  hop_axis_set axes;
  int64_t count, steps[HOP_MAX_AXES];
  hop_box box;
} packing;

typedef struct evaluation {
  const hop_cpu_formula *formula;
  const hop_plan *plan;
  const hop_cpu_pass *pass;
  const hop_box *box;
  hop_registers *registers;
  packing all, some; /* over all axes, and over those of the latest instruction that has fewer */
  hop_strips strips;
  int loop_count, fetch_count; /* so far, in the strips */
  bool is_in_chain;
  int held; /* the instruction whose value the chain has in its registers, or NONE */
  /* The instructions whose values are stored at the end of each strip, and after all strips. */
  int copied[HOP_MAX_STORES], copied_count, moved[HOP_MAX_STORES], moved_count;
} evaluation;

static void pack(const evaluation *e, hop_axis_set axes, packing *p) {
  p->axes = axes;
  p->count = hop_pack(e->plan, e->box, axes, e->formula->innermost, p->steps);
  for (int axis = 0; axis < e->plan->rank; axis++) {
    p->box.first[axis] = e->box->first[axis];
    p->box.length[axis] = axes >> axis & 1 ? e->box->length[axis] : 1;
  }
}

static const packing *packing_of(evaluation *e, hop_axis_set axes) {
  if (axes == e->all.axes) return &e->all;
  if (axes != e->some.axes) pack(e, axes, &e->some);
  return &e->some;
}

static int64_t width_of(const hop_instruction *instruction) {
  return hop_dtypes[instruction->dtype].size;
}

static char *room_of(const evaluation *e, const hop_instruction *instruction) {
  return instruction->port != HOP_NO_PORT
             ? e->registers->ports[instruction->port]
             : e->registers->memory + instruction->slot * hop_slot_bytes(e->formula);
}

static void set_value(const evaluation *e, int at, hop_lanes lanes, const int64_t *steps) {
  hop_value *value = &e->registers->values[at];
  value->lanes = lanes;
  value->is_fleeting = !steps;
  if (steps && e->formula->goes_by_rows) memcpy(value->steps, steps, sizeof value->steps);
}

/* ---- Strip by strip ---- */

/* Whether the strips can work on memory where it lies. */
static bool suits_strips(const evaluation *e, const int64_t *steps) {
  if (e->strips.columns < HOP_CHUNK) return false;
  return e->formula->goes_by_rows ? steps[e->plan->rank - 1] == 1
                                  : hop_lie_alike(e->plan, &e->all.box, e->all.steps, steps);
}

/* Has a pointer follow an instruction's value. Gives whether that is the same all along a row. */
static bool follow(evaluation *e, const void **pointer, int at) {
  const hop_instruction *instruction = &e->formula->instructions[at];
  const hop_value *value = &e->registers->values[at];
  *pointer = value->lanes.data;
  if (!value->lanes.mask || value->is_fleeting) return !value->lanes.mask;
  hop_cursor *cursor = hop_add_cursor(&e->strips, pointer, width_of(instruction), value->steps);
  if (e->formula->goes_by_rows && !(instruction->axes >> (e->plan->rank - 1)))
    cursor->column_bytes = 0;
  return !cursor->column_bytes;
}

static void enter_chain(evaluation *e, hop_dtype dtype) {
  if (e->is_in_chain) return;
  hop_begin_chain(&e->strips, e->formula->loops->chain[dtype]);
  e->is_in_chain = true;
  e->held = NONE;
}

static void leave_chain(evaluation *e) {
  if (e->is_in_chain) hop_add_link(&e->strips, HOP_NO_LINK, 0);
  e->is_in_chain = false;
}

/* They are shared out among the loops, since the processor takes only a few at a time. */
static void add_fetches(evaluation *e) {
  const hop_cpu_pass *pass = e->pass;
  for (e->loop_count++; e->fetch_count * pass->strip_loops < e->loop_count * pass->fetch_count;) {
    const hop_fetch *fetch = &pass->fetches[e->fetch_count++];
    const int64_t *steps = fetch->operand.offset->step;
    if (!suits_strips(e, steps)) continue;
    enter_chain(e, HOP_FLOAT32);
    const int64_t width = hop_dtypes[fetch->operand.tensor->dtype].size;
    hop_link *link = hop_add_link(&e->strips, HOP_LINK_FETCH, __builtin_ctzll(width));
    link->operands[0] = hop_address_in(e->plan, fetch->operand, e->box) + fetch->ahead * width;
    hop_add_cursor(&e->strips, link->operands, width, steps);
  }
}

/* A last chunk may overlap the one before, and must not then read what that has written. */
static bool can_overwrite(const evaluation *e, const void *to) {
  if (e->formula->is_in_place) return false;
  if (e->strips.columns % HOP_CHUNK == 0) return true;
  for (int i = 0; i < e->strips.cursor_count; i++)
    if (to == e->strips.cursors[i].row) return false;
  return true;
}

/* Sets where a step writes an instruction's value: straight into its destination, if possible. */
static void place_result(evaluation *e, int at, const void **result) {
  const hop_instruction *instruction = &e->formula->instructions[at];
  const hop_operand *destination = instruction->destination;
  *result = room_of(e, instruction);
  const int64_t *steps = instruction->is_whole ? e->all.steps : NULL;
  if (destination && (steps || !suits_strips(e, destination->offset->step))) {
    steps = e->all.steps;
    e->moved[e->moved_count++] = at;
  } else if (destination) {
    char *to = hop_address_in(e->plan, *destination, e->box);
    if (e->formula->streams || !can_overwrite(e, to)) {
      e->copied[e->copied_count++] = at;
    } else {
      *result = to;
      steps = destination->offset->step;
    }
  }
  set_value(e, at, (hop_lanes){*result, -1}, steps);
  e->strips.has_fleeting_values |= !steps;
  if (steps)
    hop_add_cursor(&e->strips, result, width_of(instruction), e->registers->values[at].steps);
}

static void add_loop(evaluation *e, int at) {
  const hop_instruction *instruction = &e->formula->instructions[at];
  hop_strip_step *step = hop_add_strip_step(&e->strips, HOP_STRIP_LOOP, 0);
  step->loop = instruction->loop;
  for (int i = 0; i < 4; i++) {
    if (i < instruction->arity)
      step->operands[i].mask =
          follow(e, &step->operands[i].data, instruction->operands[i]) ? 0 : -1;
    else
      step->operands[i] = step->operands[0];
  }
  place_result(e, at, &step->result);
}

static void add_operand(evaluation *e, hop_link *link, int which, int at) {
  if (follow(e, &link->operands[which], at))
    link->code += which ? HOP_SECOND_IS_SCALAR : HOP_FIRST_IS_SCALAR;
}

/* Has the registers hold the result of an instruction, or its operand if all it does is store. */
static void add_arithmetic(evaluation *e, const hop_instruction *instruction) {
  hop_strips *strips = &e->strips;
  const hop_link_work work = instruction->link;
  const int16_t *operands = instruction->operands;
  const bool is_swapped = instruction->arity > 1 && operands[1] == e->held;
  if (!is_swapped && operands[0] != e->held)
    add_operand(e, hop_add_link(strips, HOP_LINK_LOAD, 0), 0, operands[0]);
  if (instruction->arity == 1) {
    if (width_of(instruction) > 2) hop_add_link(strips, work, 0);
  } else if (work == HOP_LINK_MULTIPLY && operands[0] == operands[1]) {
    hop_add_link(strips, HOP_LINK_SQUARE, 0);
  } else {
    unsigned variant = is_swapped && work >= HOP_LINK_SUBTRACT ? HOP_IS_SWAPPED : 0;
    add_operand(e, hop_add_link(strips, work, variant), 0, operands[!is_swapped]);
  }
  if (instruction->arity < 4) return;
  hop_link *choice = hop_add_link(strips, HOP_LINK_CHOOSE, 0);
  for (int i = 0; i < 2; i++) add_operand(e, choice, i, operands[2 + i]);
}

static void add_links(evaluation *e, int at) {
  const hop_instruction *instruction = &e->formula->instructions[at];
  const hop_link_work work = instruction->link;
  const bool narrows = width_of(instruction) == 2;
  enter_chain(e, hop_compute_type(instruction->dtype));
  if (work == HOP_LINK_LOAD_FLOAT16 || work == HOP_LINK_LOAD_BFLOAT16)
    follow(e, hop_add_link(&e->strips, work, 0)->operands, instruction->operands[0]);
  else
    add_arithmetic(e, instruction);
  e->held = narrows ? instruction->operands[0] : at;
  if (!instruction->stays_in_registers)
    place_result(e, at, hop_add_link(&e->strips, narrows ? work : HOP_LINK_STORE, 0)->operands);
}

/* Nothing need be repeated but a value that is the same all along a row, and that for one chunk. */
static void add_spread(evaluation *e, int at) {
  const hop_instruction *instruction = &e->formula->instructions[at];
  const int operand = instruction->operands[0];
  const hop_value *value = &e->registers->values[operand];
  if (!value->lanes.mask || e->formula->instructions[operand].axes >> (e->plan->rank - 1)) {
    set_value(e, at, value->lanes, value->steps);
    return;
  }
  hop_strip_step *step = hop_add_strip_step(&e->strips, HOP_STRIP_SPLAT, width_of(instruction));
  step->result = room_of(e, instruction);
  step->operands[0] = value->lanes;
  hop_add_cursor(&e->strips, &step->operands->data, step->width, value->steps)->column_bytes = 0;
  set_value(e, at, (hop_lanes){step->result, 0}, NULL);
}

static void add_copy(evaluation *e, int at) {
  const hop_instruction *instruction = &e->formula->instructions[at];
  const bool streams = e->formula->streams;
  hop_strip_step *step = hop_add_strip_step(&e->strips, streams ? HOP_STRIP_STREAM : HOP_STRIP_COPY,
                                            width_of(instruction));
  step->operands[0] = e->registers->values[at].lanes;
  step->result = hop_address_in(e->plan, *instruction->destination, e->box);
  const hop_cursor *cursor = hop_add_cursor(&e->strips, &step->result, step->width,
                                            instruction->destination->offset->step);
  if (streams && !e->strips.streamed) e->strips.streamed = cursor;
}

/* ---- The whole box at once ---- */

/* The lanes past a short count are computed too, and must not hold numbers that are slow. */
static void clear_if_short(const evaluation *e, const hop_instruction *instruction,
                           const packing *p, void *room) {
  if (instruction->uses && p->count > 1 && p->count < HOP_CHUNK) e->formula->loops->splat(room, 0);
}

/* For a counter along one axis, whose values a float holds. */
static void count_columns(const evaluation *e, const hop_instruction *counter, const packing *p,
                          float *values) {
  const hop_form *form = counter->node->form;
  const int32_t first = (int32_t)hop_value_in(e->plan, form, &p->box), count = (int32_t)p->count;
  const int32_t step = (int32_t)form->step[__builtin_ctz(counter->axes)];
  clear_if_short(e, counter, p, values);
#pragma omp simd
  for (int32_t i = 0; i < count; i++) values[i] = (float)(first + i * step);
}

/* A loop reads whole chunks, and must not do so past the end of a tensor. */
static bool can_stay(const evaluation *e, const hop_instruction *read, const packing *p) {
  if (!hop_is_plain(read->node) || read->port != HOP_NO_PORT) return false;
  if (read->is_whole && e->formula->is_in_place) return false;
  const int64_t *steps = read->node->top->source.offset->step;
  if (e->formula->goes_by_rows && !read->is_whole && suits_strips(e, steps)) return true;
  return (!read->uses || p->count == 1 || hop_min(p->count, e->strips.columns) >= HOP_CHUNK) &&
         hop_lie_alike(e->plan, &p->box, p->steps, steps);
}

/* Stores each part of the rows past the caches before it reads the next. Memory then works in both
 * directions at once. */
static void stream_match(const evaluation *e, const hop_instruction *match, const hop_lanes *lanes,
                         char *room, char *to) {
  enum { PART_BYTES = 2048 };
  const hop_loops *loops = e->formula->loops;
  const int64_t count = e->all.count, columns = e->box->length[e->plan->rank - 1];
  const int64_t width = width_of(match), part = PART_BYTES / width;
  const int64_t all_rows = count / columns, height = hop_max(part / columns, 1);
  for (int64_t row = 0, stored = 0; row < all_rows; row += height) {
    int64_t rows = hop_min(height, all_rows - row);
    for (int64_t column = 0, length; column < columns; column += length) {
      length = columns - column < 2 * part ? columns - column : part;
      int64_t first = row * columns + column, end = (first + rows * length) * width;
      hop_lanes from[4];
      for (int i = 0; i < 4; i++)
        from[i] =
            (hop_lanes){(const char *)lanes[i].data + ((i ? row : first) & lanes[i].mask) * width,
                        lanes[i].mask};
      loops->match[match->dtype](room + first * width, from, rows, length);
      for (int64_t at = 0; at < rows * length * width; at += HOP_CACHE_LINE)
        __builtin_prefetch((const char *)from->data + PART_BYTES + at);
      if (end < count * width) end -= (intptr_t)(to + end) & (HOP_CACHE_LINE - 1);
      loops->stream(to + stored, room + stored, end - stored);
      stored = end;
    }
  }
}

/* Gives where the result lies, which is its destination if possible. */
static const void *match(const evaluation *e, const hop_instruction *instruction,
                         const hop_lanes *lanes, char *room) {
  const hop_operand *destination = instruction->destination;
  if (destination && hop_lie_alike(e->plan, e->box, e->all.steps, destination->offset->step)) {
    char *to = hop_address_in(e->plan, *destination, e->box);
    if (e->formula->streams) {
      stream_match(e, instruction, lanes, room, to);
      return to;
    }
    if (to != lanes->data) room = to;
  }
  int64_t columns = e->box->length[e->plan->rank - 1];
  e->formula->loops->match[instruction->dtype](room, lanes, e->all.count / columns, columns);
  return room;
}

static void work_out(evaluation *e, int at) {
  const hop_cpu_formula *formula = e->formula;
  const hop_instruction *instruction = &formula->instructions[at];
  const packing *p = packing_of(e, instruction->axes);
  char *room = room_of(e, instruction);
  const void *result = room;
  const int64_t *steps = p->steps;
  hop_lanes lanes[4] = {0};
  for (int i = 0; i < 4 && instruction->arity; i++)
    lanes[i] = e->registers->values[instruction->operands[i < instruction->arity ? i : 0]].lanes;

  switch (instruction->action) {
  case HOP_DO_NOTHING: return;
  case HOP_DO_READ:
    if (can_stay(e, instruction, p)) {
      result = hop_address_in(e->plan, instruction->node->top->source, e->box);
      steps = instruction->node->top->source.offset->step;
    } else {
      clear_if_short(e, instruction, p, room);
      hop_cpu_read(e->plan, instruction->node, &p->box, room, steps);
    }
    break;
  case HOP_DO_RECALL:
    room = e->registers->memory + instruction->slot * hop_slot_bytes(formula);
    break;
  case HOP_DO_CONSTANT: result = &instruction->bits; break;
  case HOP_DO_COUNT:
    if (instruction->dtype == HOP_FLOAT32)
      count_columns(e, instruction, p, (float *)room);
    else
      hop_cpu_count(formula, instruction->node->form, &p->box, (int64_t *)room);
    break;
  case HOP_DO_INDEX:
    hop_cpu_check_indices(e->plan, lanes->data, p->count, instruction->node->number.integer,
                          (int64_t *)room);
    break;
  case HOP_DO_LOOP: instruction->loop(room, lanes, p->count); break;
  case HOP_DO_MATCH: result = match(e, instruction, lanes, room); break;
  case HOP_DO_SPREAD: {
    int64_t from_steps[HOP_MAX_AXES];
    int64_t count = hop_pack(e->plan, e->box, formula->instructions[instruction->operands[0]].axes,
                             formula->innermost, from_steps);
    if (instruction->port == HOP_NO_PORT &&
        (count == p->count || (count == 1 && !instruction->is_whole))) {
      set_value(e, at, lanes[0], steps);
      return;
    }
    clear_if_short(e, instruction, p, room);
    hop_cpu_move_box(e->plan, &p->box, width_of(instruction), room, steps, lanes->data, from_steps);
  }
  }
  set_value(e, at,
            p->count == 1 && instruction->uses
                ? hop_cpu_repeat(formula->loops, result, width_of(instruction), room)
                : (hop_lanes){result, -1},
            steps);
}

static void store(evaluation *e, int at) {
  const hop_instruction *instruction = &e->formula->instructions[at];
  const packing *p = packing_of(e, instruction->axes);
  const int64_t *steps = instruction->destination->offset->step, width = width_of(instruction);
  const char *values = e->registers->values[at].lanes.data;
  char *to = hop_address_in(e->plan, *instruction->destination, e->box);
  if (values == to) return;
  if (e->formula->streams && hop_lie_alike(e->plan, &p->box, p->steps, steps))
    e->formula->loops->stream(to, values, p->count * width);
  else
    hop_cpu_move_box(e->plan, &p->box, width, to, steps, values, p->steps);
}

/* Gives the axes along which the box has moved, or all if its size is new. */
static hop_axis_set note_box(const hop_plan *plan, const hop_box *box, hop_box *last) {
  hop_axis_set moved = last->length[0] ? 0 : HOP_ALL_AXES;
  for (int axis = 0; axis < plan->rank; axis++) {
    if (moved != HOP_ALL_AXES)
      moved |= box->length[axis] != last->length[axis]
                   ? HOP_ALL_AXES
                   : (hop_axis_set)(box->first[axis] != last->first[axis]) << axis;
    last->first[axis] = box->first[axis];
    last->length[axis] = box->length[axis];
  }
  return moved;
}

static void begin(evaluation *e, const hop_cpu_formula *formula, int pass, const hop_box *box,
                  hop_registers *registers) {
  e->formula = formula;
  e->plan = formula->plan;
  e->pass = &formula->passes[pass];
  e->box = box;
  e->registers = registers;
  e->loop_count = e->fetch_count = e->copied_count = e->moved_count = 0;
  e->is_in_chain = false;
  e->some.axes = formula->axes;
  pack(e, formula->axes, &e->all);
  const int row_axes = formula->goes_by_rows ? e->plan->rank - 1 : 0;
  e->strips = (hop_strips){formula->loops,
                           &e->all.box,
                           row_axes,
                           formula->goes_by_rows ? box->length[row_axes] : e->all.count,
                           registers->steps,
                           .cursors = registers->cursors,
                           .links = registers->links};
}

void hop_cpu_run_pass(const hop_cpu_formula *formula, int pass, const hop_box *box,
                      hop_registers *registers) {
  evaluation e;
  begin(&e, formula, pass, box, registers);
  const hop_axis_set moved = note_box(e.plan, box, &registers->boxes[pass]);
  for (int at = e.pass->first; at < e.pass->end; at++) {
    const hop_instruction *instruction = &formula->instructions[at];
    const bool is_spread = instruction->action == HOP_DO_SPREAD;
    if (instruction->is_in_strips) {
      (is_spread ? add_spread : instruction->is_chained ? add_links : add_loop)(&e, at);
      if (!is_spread) add_fetches(&e);
      if (!instruction->chain_goes_on) leave_chain(&e);
      continue;
    }
    if (instruction->action == HOP_DO_NOTHING) continue;
    hop_axis_set needs = formula->instructions[is_spread ? instruction->operands[0] : at].axes;
    if (moved == HOP_ALL_AXES || moved & needs) work_out(&e, at);
    if (instruction->destination) e.moved[e.moved_count++] = at;
  }
  for (int i = 0; i < e.copied_count; i++) add_copy(&e, e.copied[i]);
  if (e.loop_count) hop_run_strips(&e.strips);
  for (int i = 0; i < e.moved_count; i++) store(&e, e.moved[i]);
}
