/* Depthwise convolutions of images whose channels come last. A pixel is then a row of lanes, so the
 * loops read and write the tensors where they lie. */
#include "cpu/convolution_tile.h"
#include "cpu/products.h"

enum { PIXELS_IN_A_TASK = 256 };

typedef struct depthwise {
  const hop_convolution *whole;
  const hop_cpu *cpu;
  char *const *data;
  int64_t pieces; /* of a row of y, each of which is a task */
} depthwise;

typedef struct range {
  int64_t first, end;
} range;

static int64_t tap_count(const hop_convolution *c) {
  return hop_tensor_numel(&c->weight) / c->weight.shape.length[HOP_WEIGHT_GROUP];
}

bool hop_cpu_is_depthwise_in_place(const hop_convolution *c) {
  int64_t bytes = c->y.shape.length[HOP_GROUP] * (int64_t)hop_dtype_size(c->y.dtype);
  return c->x.dtype == hop_compute_type(c->x.dtype) && bytes >= HOP_CACHE_LINE &&
         c->x.shape.length[HOP_CHANNEL] * c->y.shape.length[HOP_CHANNEL] == 1 &&
         c->x.strides[HOP_GROUP] == 1 && c->y.strides[HOP_GROUP] == 1 &&
         (!c->has_bias || c->bias.strides[0] == 1) && tap_count(c) <= HOP_BLOCK_TAPS;
}

static int64_t first_place(const hop_convolution *c, int axis, int64_t output) {
  return c->start[axis] + output * c->stride[axis];
}

static range taps_inside(const hop_convolution *c, int axis, int64_t output) {
  int64_t place = first_place(c, axis, output), dilation = c->dilation[axis];
  int64_t end = hop_divide_up(hop_max(c->x.shape.length[axis] - place, 0), dilation);
  return (range){hop_divide_up(hop_max(-place, 0), dilation),
                 hop_min(end, c->weight.shape.length[axis])};
}

/* Computes the pixels of a row, from `at` on and up to `end`, that have the same taps inside x as
 * the first. Returns how many those are. */
static int64_t convolve_run(const depthwise *job, const int64_t *at, int64_t end) {
  const hop_convolution *c = job->whole;
  const int64_t *steps = c->x.strides, *weight_steps = c->weight.strides;
  int64_t from = at[HOP_IMAGE] * steps[HOP_IMAGE], to = at[HOP_IMAGE] * c->y.strides[HOP_IMAGE];
  range taps[HOP_CONVOLUTION_RANK];
  for (int axis = HOP_DEPTH; axis <= HOP_WIDTH; axis++) {
    taps[axis] = taps_inside(c, axis, at[axis]);
    from += first_place(c, axis, at[axis]) * steps[axis];
    to += at[axis] * c->y.strides[axis];
  }

  int64_t offsets[HOP_BLOCK_TAPS], weight_offsets[HOP_BLOCK_TAPS], terms = 0;
  for (int64_t d = taps[HOP_DEPTH].first; d < taps[HOP_DEPTH].end; d++)
    for (int64_t h = taps[HOP_HEIGHT].first; h < taps[HOP_HEIGHT].end; h++)
      for (int64_t w = taps[HOP_WIDTH].first; w < taps[HOP_WIDTH].end; w++, terms++) {
        offsets[terms] = from + d * c->dilation[HOP_DEPTH] * steps[HOP_DEPTH] +
                         h * c->dilation[HOP_HEIGHT] * steps[HOP_HEIGHT] +
                         w * c->dilation[HOP_WIDTH] * steps[HOP_WIDTH];
        weight_offsets[terms] = d * weight_steps[HOP_DEPTH] + h * weight_steps[HOP_HEIGHT] +
                                w * weight_steps[HOP_WIDTH];
      }

  int64_t size = c->weight.shape.length[HOP_WIDTH], stride = c->stride[HOP_WIDTH], count = 1;
  if (taps[HOP_WIDTH].first == 0 && taps[HOP_WIDTH].end == size) {
    int64_t last = first_place(c, HOP_WIDTH, at[HOP_WIDTH]) + (size - 1) * c->dilation[HOP_WIDTH];
    count =
        hop_min(hop_divide_up(c->x.shape.length[HOP_WIDTH] - last, stride), end - at[HOP_WIDTH]);
  }
  job->cpu->loops->stencil_lanes[c->y.dtype](&(hop_stencil){
      .results = job->data[HOP_CONVOLUTION_Y] + to * (int64_t)hop_dtype_size(c->y.dtype),
      .values = job->data[HOP_CONVOLUTION_X],
      .weights = job->data[HOP_CONVOLUTION_WEIGHT],
      .bias = c->has_bias ? job->data[HOP_CONVOLUTION_BIAS] : NULL,
      .offsets = offsets,
      .weight_offsets = weight_offsets,
      .terms = terms,
      .run = count > 1 && stride == c->dilation[HOP_WIDTH] ? size : 1,
      .rows = count,
      .columns = c->y.shape.length[HOP_GROUP],
      .result_step = c->y.strides[HOP_WIDTH],
      .value_step = count > 1 ? stride * steps[HOP_WIDTH] : 0});
  return count;
}

static void convolve_pieces(const void *given, int64_t first, int64_t end,
                            struct hop_workspace *workspace) {
  (void)workspace;
  const depthwise *job = given;
  const int64_t *lengths = job->whole->y.shape.length;
  for (int64_t task = first; task < end; task++) {
    int64_t row = task / job->pieces, plane = row / lengths[HOP_HEIGHT];
    int64_t at[] = {[HOP_IMAGE] = plane / lengths[HOP_DEPTH],
                    [HOP_DEPTH] = plane % lengths[HOP_DEPTH],
                    [HOP_HEIGHT] = row % lengths[HOP_HEIGHT],
                    [HOP_WIDTH] = task % job->pieces * PIXELS_IN_A_TASK};
    int64_t stop = hop_min(at[HOP_WIDTH] + PIXELS_IN_A_TASK, lengths[HOP_WIDTH]);
    while (at[HOP_WIDTH] < stop) at[HOP_WIDTH] += convolve_run(job, at, stop);
  }
}

static hop_status convolve(hop_queue *queue, void *state, char *const *data, char *workspace) {
  const hop_convolution *c = state;
  if (!hop_are_finite(((hop_cpu *)queue)->loops, c->weight.dtype, data[HOP_CONVOLUTION_WEIGHT],
                      hop_tensor_numel(&c->weight)))
    return hop_cpu_convolve_tiles(queue, state, data, workspace);
  const int64_t *lengths = c->y.shape.length;
  depthwise job = {c, (hop_cpu *)queue, data, hop_divide_up(lengths[HOP_WIDTH], PIXELS_IN_A_TASK)};
  int64_t rows = lengths[HOP_IMAGE] * lengths[HOP_DEPTH] * lengths[HOP_HEIGHT];
  double bytes = (double)hop_tensor_numel(&c->y) * ((double)tap_count(c) / 2 + 2 * sizeof(float));
  queue->context->launches++;
  return hop_cpu_parallel((hop_cpu *)queue, rows * job.pieces, bytes, convolve_pieces, &job);
}

/* The weights of one tap must lie side by side too. */
hop_status hop_cpu_convolve_depthwise(hop_queue *queue, const hop_convolution *convolution) {
  const hop_tensor *given = &convolution->weight;
  const hop_tensor order = {.shape = given->shape, .strides = {1, 6, 5, 4, 3, 2}};
  hop_tensor *weight;
  HOP_TRY(hop_tensor_create(queue, &given->shape, given->dtype, &order, &weight));
  hop_convolution turned = *convolution;
  turned.weight = *weight;
  hop_plan plan;
  hop_plan_begin(&plan, "conv", HOP_MAP, &given->shape);
  plan.output = hop_add_operand(&plan, weight, plan.rank);
  hop_add_read(&plan, hop_add_operand(&plan, given, plan.rank));
  hop_status status = hop_run(queue, &plan, 1);
  if (status == HOP_OK) status = hop_run_convolution(&turned, convolve);
  hop_tensor_release(weight);
  return status;
}
