#include "ops/products/columns.h"

#include "core/numeric.h"
#include "core/view.h"
#include "ops/products/contraction.h"

enum {
  CPU_PIECE_BYTES = 2 << 20, /* which stay in the caches */
  GPU_PIECE_BYTES = 256 << 20,
  LEAST_PIXELS = 256, /* in a product, for it to repay the reading of the weight */
  ALIGNMENT = 16,     /* bytes, of the rows that a GPU's quickest products of 16-bit floats take */
};

/* A tensor of the convolution as [images, groups, rows, columns]. */
typedef struct matrices {
  hop_tensor view;
  hop_tensor *copy;           /* that it is a view of, if the strides allow no other */
  hop_tensor given, copy_too; /* the two with the same axes */
} matrices;

typedef struct job {
  const char *label;
  bool finds_weight, has_channels_last;
  /* Whether the pixels of all images make one matrix, in place of one for each image. */
  bool joins_images;
  matrices weights; /* with a row for each filter, and a column for each channel and tap */
  int64_t pieces_done;
} job;

static int64_t size_from(const hop_tensor *tensor, int first) {
  int64_t size = 1;
  for (int axis = first; axis < HOP_CONVOLUTION_RANK; axis++) size *= tensor->shape.length[axis];
  return size;
}

/* ---- Tensors as matrices ---- */

static hop_status create_matrices(hop_queue *queue, const hop_shape *shape, hop_dtype dtype,
                                  bool by_columns, hop_tensor **result) {
  const hop_tensor turned = {.shape = *shape, .strides = {4, 3, 1, 2}};
  return hop_tensor_create(queue, shape, dtype, by_columns ? &turned : NULL, result);
}

/* The tensor's axes, in this order, are merged into `shape`. */
static hop_status take_as_matrices(const hop_tensor *tensor, const int *order, hop_shape shape,
                                   hop_dtype dtype, bool by_columns, matrices *m) {
  m->given = *tensor;
  for (int axis = 0; axis < HOP_CONVOLUTION_RANK; axis++) {
    m->given.shape.length[axis] = tensor->shape.length[order[axis]];
    m->given.strides[axis] = tensor->strides[order[axis]];
  }
  m->view = m->given;
  m->copy = NULL;
  if (dtype == tensor->dtype && hop_reshape_view(&m->view, &shape)) return HOP_OK;
  HOP_TRY(create_matrices(tensor->storage->queue, &shape, dtype, by_columns, &m->copy));
  m->view = m->copy_too = *m->copy;
  hop_reshape_view(&m->copy_too, &m->given.shape);
  return HOP_OK;
}

static hop_status fill_copy(matrices *m) {
  return m->copy ? hop_copy(m->copy->storage->queue->context, &m->copy_too, &m->given) : HOP_OK;
}

static hop_status write_back(matrices *m) {
  return m->copy ? hop_copy(m->copy->storage->queue->context, &m->given, &m->copy_too) : HOP_OK;
}

static hop_shape shape_for(const job *j, const hop_tensor *y, int64_t rows) {
  int64_t images = y->shape.length[HOP_IMAGE], pixels = size_from(y, HOP_DEPTH);
  return (hop_shape){4,
                     {j->joins_images ? 1 : images, y->shape.length[HOP_GROUP], rows,
                      j->joins_images ? images * pixels : pixels}};
}

/* With a row for each channel, and a column for each pixel. */
static hop_status take_images(const job *j, const hop_tensor *images, matrices *m) {
  static const int apart[] = {HOP_IMAGE, HOP_GROUP, HOP_CHANNEL, HOP_DEPTH, HOP_HEIGHT, HOP_WIDTH};
  static const int joined[] = {HOP_GROUP, HOP_CHANNEL, HOP_IMAGE, HOP_DEPTH, HOP_HEIGHT, HOP_WIDTH};
  return take_as_matrices(images, j->joins_images ? joined : apart,
                          shape_for(j, images, images->shape.length[HOP_CHANNEL]), images->dtype,
                          j->has_channels_last, m);
}

/* The terms of a sum are in the order in which x has them. */
static const int *term_order(const job *j) {
  static const int first[] = {0, 1, HOP_CHANNEL, HOP_DEPTH, HOP_HEIGHT, HOP_WIDTH};
  static const int last[] = {0, 1, HOP_DEPTH, HOP_HEIGHT, HOP_WIDTH, HOP_CHANNEL};
  return j->has_channels_last ? last : first;
}

static hop_status take_weights(job *j, const hop_tensor *weight, hop_dtype dtype) {
  const int64_t *lengths = weight->shape.length;
  hop_shape shape = {
      4,
      {1, lengths[HOP_WEIGHT_GROUP], lengths[HOP_WEIGHT_FILTER], size_from(weight, HOP_CHANNEL)}};
  return take_as_matrices(weight, term_order(j), shape, dtype, false, &j->weights);
}

/* ---- Columns ---- */

/* Whether x is its own columns. */
static bool is_pointwise(const hop_convolution *c) {
  for (int axis = HOP_DEPTH; axis < HOP_CONVOLUTION_RANK; axis++)
    if (c->weight.shape.length[axis] > 1 || c->start[axis] || c->stride[axis] > 1 ||
        c->x.shape.length[axis] != c->y.shape.length[axis])
      return false;
  return true;
}

/* The plan has the axes of y, with the channels of x for its filters, and then those of the taps.
 */
static hop_status copy_windows(const job *j, const hop_convolution *c, const hop_tensor *columns) {
  enum { TO_TAP = HOP_CONVOLUTION_RANK - HOP_DEPTH };
  hop_shape space = c->y.shape;
  space.length[HOP_CHANNEL] = c->x.shape.length[HOP_CHANNEL];
  hop_plan plan;
  hop_plan_begin(&plan, j->label, HOP_MAP, &space);
  for (int axis = HOP_DEPTH; axis < HOP_CONVOLUTION_RANK; axis++)
    hop_add_axis(&plan, c->weight.shape.length[axis], HOP_KEPT);

  plan.output = hop_add_operand(&plan, columns, HOP_GROUP + 1);
  int64_t *to = plan.output.offset->step, term_step = columns->strides[2],
          pixel_step = columns->strides[3];
  for (int place = HOP_WIDTH; place >= HOP_CHANNEL; place--) {
    int axis = term_order(j)[place];
    to[axis == HOP_CHANNEL ? axis : axis + TO_TAP] = term_step;
    term_step *= c->weight.shape.length[axis];
  }
  for (int axis = HOP_WIDTH; axis >= HOP_DEPTH; axis--) {
    to[axis] = pixel_step;
    pixel_step *= space.length[axis];
  }
  if (j->joins_images) to[HOP_IMAGE] = pixel_step;

  hop_piece *inside = hop_add_piece(&plan, hop_add_fill(&plan, c->x.dtype, 0),
                                    hop_add_operand(&plan, &c->x, HOP_DEPTH));
  for (int axis = HOP_DEPTH; axis < HOP_CONVOLUTION_RANK; axis++) {
    hop_form *place = hop_add_bound(&plan, inside, c->start[axis], c->x.shape.length[axis]);
    hop_form *from = inside->source.offset;
    place->step[axis] = space.length[axis] > 1 ? c->stride[axis] : 0;
    place->step[axis + TO_TAP] = plan.length[axis + TO_TAP] > 1 ? c->dilation[axis] : 0;
    from->base += place->base * hop_step(&c->x, axis);
    from->step[axis] = place->step[axis] * hop_step(&c->x, axis);
    from->step[axis + TO_TAP] = place->step[axis + TO_TAP] * hop_step(&c->x, axis);
  }
  return hop_run(columns->storage->queue, &plan, 1);
}

/* With a row for each channel and tap, and a column for each pixel of y. */
static hop_status make_columns(const job *j, const hop_convolution *c, matrices *columns) {
  if (is_pointwise(c)) {
    HOP_TRY(take_images(j, &c->x, columns));
    return fill_copy(columns);
  }
  hop_shape shape = shape_for(j, &c->y, size_from(&c->weight, HOP_CHANNEL));
  HOP_TRY(create_matrices(c->x.storage->queue, &shape, c->x.dtype, j->has_channels_last,
                          &columns->copy));
  columns->view = *columns->copy;
  return copy_windows(j, c, columns->copy);
}

/* ---- One piece ---- */

static hop_status find_results(const job *j, const hop_convolution *c, const hop_tensor *columns,
                               matrices *y) {
  hop_tensor weights = j->weights.view, bias = c->bias;
  weights.shape.length[0] = columns->shape.length[0];
  weights.strides[0] = 0;
  bias.shape = (hop_shape){3, {bias.shape.length[0], bias.shape.length[1], 1}};
  HOP_TRY(hop_contract(j->label, &y->view, &weights, columns, c->has_bias ? &bias : NULL));
  return write_back(y);
}

/* `each` has a gradient for each image, along its first axis. */
static hop_status add_up_images(const job *j, const hop_tensor *each) {
  const hop_tensor *sums = &j->weights.view;
  hop_plan plan;
  hop_plan_begin(&plan, j->label, HOP_REDUCE, &sums->shape);
  hop_add_axis(&plan, each->shape.length[0], HOP_REDUCED);
  plan.output = hop_add_operand(&plan, sums, sums->shape.rank);
  hop_operand source = hop_add_operand(&plan, each, each->shape.rank);
  source.offset->step[plan.rank - 1] = source.offset->step[0];
  source.offset->step[0] = 0;
  hop_add_read(&plan, source);
  return hop_run(sums->storage->queue, &plan, 1);
}

static hop_status add_to_weights(const job *j, const hop_tensor *columns, matrices *y) {
  HOP_TRY(fill_copy(y));
  hop_tensor rows = *columns;
  for (int axis = 2; axis < 4; axis++) {
    rows.shape.length[axis] = columns->shape.length[5 - axis];
    rows.strides[axis] = columns->strides[5 - axis];
  }
  const hop_tensor *sums = &j->weights.view;
  if (j->joins_images)
    return hop_contract(j->label, sums, &y->view, &rows, j->pieces_done ? sums : NULL);
  hop_shape shape = sums->shape;
  shape.length[0] = rows.shape.length[0];
  hop_tensor *each;
  HOP_TRY(
      create_matrices(sums->storage->queue, &shape, hop_compute_type(sums->dtype), false, &each));
  hop_status status = hop_contract(j->label, each, &y->view, &rows, NULL);
  if (status == HOP_OK) status = add_up_images(j, each);
  hop_tensor_release(each);
  return status;
}

static hop_status do_piece(job *j, const hop_convolution *c) {
  matrices columns = {0}, y = {0};
  hop_status status = make_columns(j, c, &columns);
  if (status == HOP_OK) status = take_images(j, &c->y, &y);
  if (status == HOP_OK)
    status = j->finds_weight ? add_to_weights(j, &columns.view, &y)
                             : find_results(j, c, &columns.view, &y);
  hop_tensor_release(y.copy);
  hop_tensor_release(columns.copy);
  j->pieces_done++;
  return status;
}

/* ---- Pieces ---- */

static int64_t piece_count(const hop_convolution *c) {
  if (is_pointwise(c)) return 1; /* it copies no more than x and y */
  int64_t most = c->x.storage->queue->device == HOP_CPU ? CPU_PIECE_BYTES : GPU_PIECE_BYTES;
  int64_t column_bytes = c->x.shape.length[HOP_GROUP] * size_from(&c->weight, HOP_CHANNEL) *
                         (int64_t)hop_dtype_size(c->x.dtype);
  return hop_divide_up(c->y.shape.length[HOP_IMAGE] * size_from(&c->y, HOP_DEPTH),
                       hop_max(most / column_bytes, LEAST_PIXELS));
}

static void narrow(hop_tensor *view, int axis, int64_t first, int64_t length) {
  view->offset += first * view->strides[axis];
  view->shape.length[axis] = length;
}

/* Cuts y along its first axis of images or pixels that has more than one. */
static hop_status do_in_pieces(job *j, const hop_convolution *c) {
  int64_t pieces = piece_count(c);
  if (pieces <= 1) return do_piece(j, c);
  int axis = c->y.shape.length[HOP_IMAGE] > 1 ? HOP_IMAGE : HOP_DEPTH;
  while (c->y.shape.length[axis] == 1) axis++;
  int64_t length = c->y.shape.length[axis], most = hop_max(length / pieces, 1);
  for (int64_t first = 0, left = hop_divide_up(length, most); left; left--) {
    hop_convolution piece = *c;
    int64_t count = hop_divide_up(length - first, left);
    narrow(&piece.y, axis, first, count);
    if (axis == HOP_IMAGE)
      narrow(&piece.x, axis, first, count);
    else
      piece.start[axis] += first * c->stride[axis];
    HOP_TRY(do_in_pieces(j, &piece));
    first += count;
  }
  return HOP_OK;
}

/* Joining them costs a copy of y, unless its channels come last. */
static bool pays_to_join_images(const hop_tensor *y) {
  int64_t pixels = size_from(y, HOP_DEPTH), width = (int64_t)hop_dtype_size(y->dtype);
  return hop_has_channels_last(y) || pixels < LEAST_PIXELS ||
         (width == 2 && pixels * width % ALIGNMENT);
}

hop_status hop_convolve_by_columns(const char *label, const hop_convolution *c) {
  job j = {label, .has_channels_last = hop_has_channels_last(&c->x),
           .joins_images = pays_to_join_images(&c->y)};
  HOP_TRY(take_weights(&j, &c->weight, c->weight.dtype));
  hop_status status = fill_copy(&j.weights);
  if (status == HOP_OK) status = do_in_pieces(&j, c);
  hop_tensor_release(j.weights.copy);
  return status;
}

/* Whether a gradient for each image is much less to write than the copies that join the images,
 * and yet enough to keep a device busy. */
static bool pays_to_keep_images_apart(const hop_convolution *c) {
  enum { ENOUGH_SUMS = 1 << 18 };
  int64_t images = c->y.shape.length[HOP_IMAGE], sums = hop_tensor_numel(&c->weight);
  bool is_aligned =
      size_from(&c->weight, HOP_CHANNEL) * hop_dtype_size(c->x.dtype) % ALIGNMENT == 0;
  int64_t copied =
      size_from(&c->y, HOP_GROUP) + (is_pointwise(c) ? size_from(&c->x, HOP_GROUP) : 0);
  return is_aligned && !pays_to_join_images(&c->y) && 4 * sums <= copied && images > 1 &&
         piece_count(c) == 1 && images * sums >= ENOUGH_SUMS;
}

hop_status hop_correlate_by_columns(const char *label, const hop_convolution *c) {
  job j = {label, .finds_weight = true, .has_channels_last = hop_has_channels_last(&c->x),
           .joins_images = !pays_to_keep_images_apart(c)};
  /* The sum over several pieces is rounded only at its end. */
  hop_dtype dtype = c->weight.dtype;
  HOP_TRY(take_weights(&j, &c->weight, piece_count(c) > 1 ? hop_compute_type(dtype) : dtype));
  hop_status status = do_in_pieces(&j, c);
  if (status == HOP_OK) status = write_back(&j.weights);
  hop_tensor_release(j.weights.copy);
  return status;
}
