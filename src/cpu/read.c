/* Carries out a read. Each piece becomes a few strided moves, over whatever lies below it. */
#include "cpu/cpu.h"
#include "cpu/lines.h"

enum {
  MOST_OFFSETS = 1024,
  WORTH_A_CALL = 256, /* offsets that take as long to list as a gather takes to set up */
  /* In bytes. From a larger one, a list of offsets keeps more loads under way. */
  LARGEST_NEAR_TABLE = 1 << 20,
};

typedef struct canvas {
  const hop_plan *plan;
  const hop_node *read;
  const hop_box *whole;
  char *data;
  const int64_t *steps;
  int64_t width;
} canvas;

static char *place_of(const canvas *c, const hop_box *box) {
  int64_t offset = 0;
  for (int axis = 0; axis < c->plan->rank; axis++)
    offset += (box->first[axis] - c->whole->first[axis]) * c->steps[axis];
  return c->data + offset * c->width;
}

static const int64_t NO_STEPS[HOP_MAX_AXES];

/* A piece's elements, or the fill's for none. */
static const char *source_of(const canvas *c, const hop_piece *piece, const hop_box *box,
                             const int64_t **steps) {
  bool has_source = piece && piece->source.tensor;
  *steps = has_source ? piece->source.offset->step : NO_STEPS;
  return has_source ? hop_address_in(c->plan, piece->source, box) : (const char *)&c->read->fill;
}

static void put(const canvas *c, const hop_piece *piece, const hop_box *box) {
  const int64_t *steps;
  const char *from = source_of(c, piece, box, &steps);
  char *to = place_of(c, box);
  /* They are equal only for an op that works in place. */
  if (to != from) hop_cpu_move_box(c->plan, box, c->width, to, c->steps, from, steps);
}

/* Starts a move along all but some axes. */
static void begin_move(const canvas *c, const hop_box *box, const int64_t *from_steps,
                       hop_axis_set left_out, hop_move *move) {
  move->count = 0;
  for (int axis = c->plan->rank - 1; axis >= 0; axis--)
    if (!(left_out >> axis & 1))
      hop_move_along(move, (hop_sweep){box->length[axis], c->steps[axis], from_steps[axis], NULL});
}

static int first_of(hop_axis_set axes) { return __builtin_ctz(axes); }
static int last_of(hop_axis_set axes) { return 31 - __builtin_clz(axes); }

static hop_axis_set axes_in(const hop_plan *plan, const hop_form *form, const hop_box *box) {
  hop_axis_set axes = 0;
  for (int axis = 0; axis < plan->rank; axis++)
    axes |= (hop_axis_set)(form->step[axis] && box->length[axis] > 1) << axis;
  return axes;
}

/* Goes on with each part of the box that has at most `length` points along one axis. */
static void cut(const canvas *c, const hop_piece *piece, const hop_box *box, int axis,
                int64_t length, void (*go_on)(const canvas *, const hop_piece *, const hop_box *)) {
  hop_box part = *box;
  for (int64_t at = 0; at < box->length[axis]; at += length) {
    part.first[axis] = box->first[axis] + at;
    part.length[axis] = hop_min(length, box->length[axis] - at);
    go_on(c, piece, &part);
  }
}

/* ---- Indices ---- */

/* Gives false unless each point of the last axis has an index of its own. */
static bool gather_lines(const canvas *c, const hop_piece *piece, const hop_box *box) {
  const hop_plan *plan = c->plan;
  const int64_t *steps = piece->source.offset->step, *index_steps = piece->indices.offset->step;
  const int last = plan->rank - 1;
  hop_line_loop *loop = hop_gathering_loop(piece->indices.tensor->dtype, c->width);
  int outer;
  if (!loop || piece->index_step != 1 || piece->index_limit > LARGEST_NEAR_TABLE / c->width ||
      last < 0 || index_steps[last] != 1 || c->steps[last] != 1 || steps[last] ||
      !hop_is_made_of_lines(plan, box, last, &outer) || !index_steps[outer])
    return false;
  loop(plan, &(hop_lines){.count = outer == last ? 1 : box->length[outer],
                          .length = box->length[last],
                          .indices = hop_address_in(plan, piece->indices, box),
                          .values = place_of(c, box),
                          .table = hop_address_in(plan, piece->source, box),
                          .index_line = index_steps[outer],
                          .value_line = c->steps[outer],
                          .table_line = steps[outer],
                          .limit = piece->index_limit});
  return true;
}

/* One list of offsets serves the last axis that the indices move along, and those before it for as
 * long as the destination runs on. */
static void gather(const canvas *c, const hop_piece *piece, const hop_box *box) {
  if (gather_lines(c, piece, box)) return;
  const hop_plan *plan = c->plan;
  const hop_loops *loops = hop_cpu_of(plan)->loops;
  const int64_t *steps = piece->source.offset->step;
  const hop_axis_set axes = axes_in(plan, piece->indices.offset, box);
  const int last = axes ? last_of(axes) : 0;
  hop_box list = *box;
  hop_axis_set listed = 0;
  int64_t count = 1, list_steps[HOP_MAX_AXES] = {0};
  for (int axis = last; axes & ~listed; axis--) {
    if (box->length[axis] == 1) continue;
    if (c->steps[axis] != c->steps[last] * count) break;
    if (!(axes >> axis & 1) && count * box->length[axis] > WORTH_A_CALL) break;
    if (count * box->length[axis] > MOST_OFFSETS) {
      cut(c, piece, box, axis, MOST_OFFSETS / count, gather);
      return;
    }
    listed |= 1u << axis;
    list_steps[axis] = count;
    count *= box->length[axis];
  }
  if (axes & ~listed) {
    cut(c, piece, box, first_of(axes), 1, gather);
    return;
  }

  int64_t starts[MOST_OFFSETS], room[MOST_OFFSETS], offsets[MOST_OFFSETS];
  hop_indexing indexing = {piece->index_limit, piece->index_step, NULL};
  for (int axis = 0; axis < plan->rank; axis++) {
    if (!(listed >> axis & 1))
      list.length[axis] = 1;
    else if (steps[axis])
      indexing.starts = starts;
  }
  starts[0] = 0;
  for (int axis = last; indexing.starts && axis >= 0; axis--)
    if (listed >> axis & 1)
      loops->count_on(starts, list_steps[axis], box->length[axis], steps[axis]);
  if (!hop_cpu_list_offsets(plan, piece->indices, &list, list_steps, count, &indexing, room,
                            offsets))
    return;

  hop_move move;
  begin_move(c, box, steps, listed, &move);
  const char *from = hop_address_in(plan, piece->source, box);
  if (axes)
    hop_move_along(&move, (hop_sweep){count, c->steps[last], 0, offsets});
  else
    from += offsets[0] * c->width;
  hop_cpu_move(loops, c->width, place_of(c, box), from, &move);
}

/* ---- Bounds ---- */

/* The points from `first` up to `end` along one axis of a box. */
typedef struct span {
  int64_t first, end;
} span;

/* Narrows a span to the points at which 0 <= value + step * i < limit. */
static inline span clip(span s, int64_t value, int64_t step, int64_t limit) {
  if (step < 0) {
    value = limit - 1 - value;
    step = -step;
  }
  if (step == 1) return (span){hop_max(s.first, -value), hop_min(s.end, limit - value)};
  if (value >= limit || (!step && value < 0)) return (span){0, 0};
  if (!step) return s;
  return (span){hop_max(s.first, hop_divide_up(hop_max(-value, 0), step)),
                hop_min(s.end, hop_divide_up(limit - value, step))};
}

/* Narrows the box by the bounds that move along one of its axes, and gives false if nothing is
 * left. Any other bound that cuts through it adds its axes to `slant`. */
static bool shrink(const hop_plan *plan, const hop_piece *piece, hop_box *box,
                   hop_axis_set *slant) {
  *slant = 0;
  for (const hop_form *bound = piece->bounds; bound; bound = bound->next_bound) {
    int64_t value = hop_value_in(plan, bound, box), low = value, high = value;
    hop_axis_set axes = axes_in(plan, bound, box);
    for (hop_axis_set left = axes; left; left &= left - 1) {
      int64_t reach = bound->step[first_of(left)] * (box->length[first_of(left)] - 1);
      low += hop_min(reach, 0);
      high += hop_max(reach, 0);
    }
    if (high < 0 || low >= bound->limit) return false;
    if (low >= 0 && high < bound->limit) continue;
    if (axes & (axes - 1)) {
      *slant |= axes;
      continue;
    }
    int axis = first_of(axes);
    span s = clip((span){0, box->length[axis]}, value, bound->step[axis], bound->limit);
    if (s.first >= s.end) return false;
    box->first[axis] += s.first;
    box->length[axis] = s.end - s.first;
  }
  return true;
}

/* Bounds over two axes of a box, and the columns that it has. */
typedef struct outline {
  struct edge {
    int64_t value, down, across, limit;
  } edges[HOP_MAX_FORMS];
  int count;
  int64_t columns;
  bool is_convex; /* as it is unless a step across must be rounded */
} outline;

static span columns_of(const outline *o, int64_t row) {
  span s = {0, o->columns};
  for (const struct edge *e = o->edges; e < o->edges + o->count; e++)
    s = clip(s, e->value + row * e->down, e->across, e->limit);
  return s;
}

/* How many of some rows are like the first, but each shifted from the last by the same amount. In
 * a convex outline, none is like it after one that is not. */
static int64_t rows_alike(const outline *o, span rows, span top, int64_t shift) {
  int64_t alike = 1, most = rows.end - rows.first;
  for (int64_t tried = o->is_convex ? most : 2; alike < most;
       tried = o->is_convex ? (alike + most + 1) / 2 : alike + 1) {
    span s = columns_of(o, rows.first + tried - 1);
    if (s.first == top.first + (tried - 1) * shift && s.end == top.end + (tried - 1) * shift)
      alike = tried;
    else
      most = tried - 1;
  }
  return alike;
}

/* For bounds that slant across two axes. Rows that are alike go in one move, as all of a diagonal
 * does. */
static void put_slanted(const canvas *c, const hop_piece *piece, const hop_box *box, int down,
                        int across) {
  outline o;
  o.count = 0;
  o.columns = box->length[across];
  o.is_convex = true;
  span rows = {0, box->length[down]};
  for (const hop_form *bound = piece->bounds; bound; bound = bound->next_bound) {
    struct edge e = {hop_value_in(c->plan, bound, box), bound->step[down], bound->step[across],
                     bound->limit};
    int64_t reach = e.across * (o.columns - 1);
    rows = clip(rows, e.value + hop_max(reach, 0), e.down, e.limit + hop_abs(reach));
    o.is_convex &= hop_abs(e.across) <= 1;
    o.edges[o.count++] = e;
  }
  const int64_t *steps;
  const char *from = source_of(c, piece, box, &steps);
  char *to = place_of(c, box);

  for (int64_t count; rows.first < rows.end; rows.first += count) {
    span top = columns_of(&o, rows.first), next = columns_of(&o, rows.first + 1);
    int64_t length = top.end - top.first, shift = next.first - top.first;
    count = length > 0 && next.end - next.first == length ? rows_alike(&o, rows, top, shift) : 1;
    if (length <= 0) continue;
    hop_move move;
    begin_move(c, box, steps, 1u << down | 1u << across, &move);
    hop_move_along(&move, (hop_sweep){length, c->steps[across], steps[across], NULL});
    if (count > 1)
      hop_move_along(&move, (hop_sweep){count, c->steps[down] + shift * c->steps[across],
                                        steps[down] + shift * steps[across], NULL});
    hop_cpu_move(hop_cpu_of(c->plan)->loops, c->width,
                 to + (rows.first * c->steps[down] + top.first * c->steps[across]) * c->width,
                 from + (rows.first * steps[down] + top.first * steps[across]) * c->width, &move);
  }
}

static void overlay(const canvas *c, const hop_piece *piece, const hop_box *box);

static void put_shrunk(const canvas *c, const hop_piece *piece, const hop_box *box,
                       hop_axis_set slant) {
  if (!slant)
    put(c, piece, box);
  else if (slant == (1u << first_of(slant) | 1u << last_of(slant)))
    put_slanted(c, piece, box, first_of(slant), last_of(slant));
  else
    cut(c, piece, box, first_of(slant), 1, overlay);
}

static void overlay(const canvas *c, const hop_piece *piece, const hop_box *box) {
  hop_box inside = *box;
  hop_axis_set slant;
  if (shrink(c->plan, piece, &inside, &slant)) put_shrunk(c, piece, &inside, slant);
}

static void paint(const canvas *c, const hop_piece *piece, const hop_box *box);

/* Paints the slabs of the box that lie outside `inside`. */
static void paint_around(const canvas *c, const hop_piece *piece, hop_box box,
                         const hop_box *inside) {
  for (int axis = 0; axis < c->plan->rank; axis++) {
    int64_t end = box.first[axis] + box.length[axis];
    box.length[axis] = inside->first[axis] - box.first[axis];
    if (box.length[axis]) paint(c, piece, &box);
    box.first[axis] = inside->first[axis] + inside->length[axis];
    box.length[axis] = end - box.first[axis];
    if (box.length[axis]) paint(c, piece, &box);
    box.first[axis] = inside->first[axis];
    box.length[axis] = inside->length[axis];
  }
}

static void paint(const canvas *c, const hop_piece *piece, const hop_box *box) {
  if (!piece || !piece->bounds) {
    (piece && piece->indices.tensor ? gather : put)(c, piece, box);
    return;
  }
  hop_box inside = *box;
  hop_axis_set slant;
  if (!shrink(c->plan, piece, &inside, &slant)) {
    paint(c, piece->below, box);
    return;
  }
  /* The box is in cache, where one fill of it all is quicker than several of thin slabs. */
  bool is_smaller = memcmp(inside.length, box->length, c->plan->rank * sizeof *box->length) != 0;
  if (slant || (is_smaller && !piece->below))
    paint(c, piece->below, box);
  else if (is_smaller)
    paint_around(c, piece->below, *box, &inside);
  put_shrunk(c, piece, &inside, slant);
}

void hop_cpu_read(const hop_plan *plan, const hop_node *read, const hop_box *box, char *to,
                  const int64_t *steps) {
  canvas c = {plan, read, box, to, steps, (int64_t)hop_dtype_size(read->dtype)};
  paint(&c, read->top, box);
}

static void overlay_from_the_bottom(const canvas *c, const hop_piece *piece) {
  if (!piece) return;
  overlay_from_the_bottom(c, piece->below);
  overlay(c, piece, c->whole);
}

void hop_cpu_overlay(const hop_plan *plan, const hop_node *read, const hop_box *box, char *to,
                     const int64_t *steps) {
  canvas c = {plan, read, box, to, steps, (int64_t)hop_dtype_size(read->dtype)};
  overlay_from_the_bottom(&c, read->top);
}
