/* Depthwise convolutions of small planes. A task turns the planes of a cache line of channels into
 * one whose pixels are such lines, and convolves that whole. */
#include "cpu/convolution_tile.h"
#include "cpu/products.h"

enum { LANES = HOP_CACHE_LINE / sizeof(float), MOST_PIXELS = 1024 };

typedef struct panels {
  _Alignas(HOP_CACHE_LINE) float x[MOST_PIXELS * LANES];
  float y[(MOST_PIXELS + HOP_SPARE_PIXELS) * LANES + HOP_CHUNK];
  float weights[HOP_BLOCK_TAPS * LANES], bias[HOP_CHUNK];
} panels;

_Static_assert(sizeof(panels) <= sizeof((struct hop_workspace *)0)->converted[1] &&
                   (int)HOP_CHUNK >= (int)LANES,
               "the panels fit in a workspace");

typedef struct planes {
  const hop_convolution *whole;
  const hop_loops *loops;
  char *const *data;
  atomic_bool *needs_padding;
} planes;

static int64_t pixels_of(const hop_tensor *tensor) {
  return tensor->shape.length[HOP_HEIGHT] * tensor->shape.length[HOP_WIDTH];
}

bool hop_cpu_has_small_planes(const hop_convolution *c) {
  const int64_t *in = c->x.shape.length, *out = c->y.shape.length;
  for (int axis = HOP_HEIGHT; axis <= HOP_WIDTH; axis++)
    if (c->stride[axis] > 1 || c->dilation[axis] > 1) return false;
  return hop_compute_type(c->x.dtype) == HOP_FLOAT32 && 2 * in[HOP_GROUP] >= LANES &&
         in[HOP_CHANNEL] * out[HOP_CHANNEL] == 1 && in[HOP_DEPTH] * out[HOP_DEPTH] == 1 &&
         c->weight.shape.length[HOP_DEPTH] == 1 && !c->start[HOP_DEPTH] &&
         hop_max(pixels_of(&c->x), pixels_of(&c->y)) <= MOST_PIXELS &&
         pixels_of(&c->weight) <= HOP_BLOCK_TAPS;
}

/* The move from some planes of a tensor, which lie `step` apart, to a panel. */
static hop_move plane_move(const hop_tensor *tensor, int64_t count, int64_t step) {
  const int64_t *lengths = tensor->shape.length, *strides = tensor->strides;
  hop_move move;
  move.count = 0;
  hop_move_along(&move, (hop_sweep){count, 1, step, NULL});
  hop_move_along(&move, (hop_sweep){lengths[HOP_WIDTH], LANES, strides[HOP_WIDTH], NULL});
  hop_move_along(&move, (hop_sweep){lengths[HOP_HEIGHT], lengths[HOP_WIDTH] * LANES,
                                    strides[HOP_HEIGHT], NULL});
  return move;
}

/* Lanes that no group fills get zeros. */
static void load_planes(hop_packer packer, float *panel, const hop_tensor *tensor, const char *data,
                        int group_axis, int64_t group) {
  int64_t width = (int64_t)hop_dtype_size(tensor->dtype), values = pixels_of(tensor) * LANES;
  int64_t count = hop_min(tensor->shape.length[group_axis] - group, LANES),
          step = tensor->strides[group_axis];
  if (count < LANES) memset(hop_packing_place(packer, panel), 0, values * width);
  hop_load_panel(packer, panel, values, data + group * step * width,
                 plane_move(tensor, count, step));
}

static void convolve_planes(const void *given, int64_t first, int64_t end,
                            struct hop_workspace *workspace) {
  const planes *job = given;
  const hop_convolution *c = job->whole;
  const int64_t *in = c->x.shape.length, *out = c->y.shape.length, *size = c->weight.shape.length;
  const int64_t width = (int64_t)hop_dtype_size(c->x.dtype);
  hop_packer packer = {job->loops, c->x.dtype, workspace->converted[0]};
  panels *p = (void *)workspace->converted[1];
  const hop_plane plane = {p->y,
                           p->x,
                           p->weights,
                           p->bias,
                           out[HOP_HEIGHT],
                           out[HOP_WIDTH],
                           in[HOP_HEIGHT],
                           in[HOP_WIDTH],
                           size[HOP_HEIGHT],
                           size[HOP_WIDTH],
                           c->start[HOP_HEIGHT],
                           c->start[HOP_WIDTH]};
  memset(p->bias, 0, sizeof p->bias);
  for (int64_t task = first; task < end; task++) {
    int64_t image = task % in[HOP_IMAGE], group = task / in[HOP_IMAGE] * LANES;
    if (task == first || !image) {
      if (c->has_bias)
        load_planes(packer, p->bias, &c->bias, job->data[HOP_CONVOLUTION_BIAS], 0, group);
      load_planes(packer, p->weights, &c->weight, job->data[HOP_CONVOLUTION_WEIGHT],
                  HOP_WEIGHT_GROUP, group);
      if (!hop_are_finite(job->loops, HOP_FLOAT32, p->weights, pixels_of(&c->weight) * LANES))
        *job->needs_padding = true;
    }
    load_planes(packer, p->x, &c->x,
                job->data[HOP_CONVOLUTION_X] + image * c->x.strides[HOP_IMAGE] * width, HOP_GROUP,
                group);
    job->loops->convolve_plane(&plane);
    int64_t to = image * c->y.strides[HOP_IMAGE] + group * c->y.strides[HOP_GROUP];
    hop_store_panel(
        packer, p->y, pixels_of(&c->y) * LANES, job->data[HOP_CONVOLUTION_Y] + to * width,
        plane_move(&c->y, hop_min(out[HOP_GROUP] - group, LANES), c->y.strides[HOP_GROUP]));
  }
}

hop_status hop_cpu_convolve_small_planes(hop_queue *queue, void *state, char *const *data,
                                         char *workspace) {
  const hop_convolution *c = state;
  const int64_t *out = c->y.shape.length;
  atomic_bool needs_padding = false;
  planes job = {c, ((hop_cpu *)queue)->loops, data, &needs_padding};
  double bytes =
      (double)hop_tensor_numel(&c->y) * ((double)pixels_of(&c->weight) / 2 + 2 * sizeof(float));
  HOP_TRY(hop_cpu_parallel((hop_cpu *)queue, hop_divide_up(out[HOP_GROUP], LANES) * out[HOP_IMAGE],
                           bytes, convolve_planes, &job));
  if (needs_padding) return hop_cpu_convolve_tiles(queue, state, data, workspace);
  queue->context->launches++;
  return HOP_OK;
}
