/* The backward of a maximum pool. One core can scatter without a race, and so looks at each window
 * only once. float32 is added up where it lies. The rest is a segmented sum, with wider totals. */
#include "cpu/loops/lanes.h"
#include "cpu/window.h"

enum { TASK_ELEMENTS = 1 << 12, CHANNELS_SIDE_BY_SIDE = 64, PLANES_IN_TURN = 4 };

typedef struct scattering {
  const char *op;
  int64_t batch, channels, windows, places;
  int64_t at_once; /* the channels of a task */
  int64_t winner_bytes;
  bool has_channels_last;
  struct strides {
    int64_t batch, channel, place;
  } dy, dx, winners;
  hop_cpu *cpu;
  char *const *data;
} scattering;

/* Adds `count` gradients, with these strides between them. */
static void add_each(const scattering *s, float *dx, int64_t dx_step, const float *dy,
                     int64_t dy_step, const char *winners, int64_t winners_step, int64_t count) {
  const int64_t places = s->places, place_step = s->dx.place;
  const bool is_wide = s->winner_bytes == 8;
  for (winners_step *= s->winner_bytes; count--;
       dx += dx_step, dy += dy_step, winners += winners_step) {
    int64_t place = is_wide ? *(const int64_t *)winners : *(const int32_t *)winners;
    if ((uint64_t)place >= (uint64_t)places) {
      if (place < -places || place >= places) {
        hop_cpu_record_bad_index(s->cpu, s->op, place, places);
        return;
      }
      place += places;
    }
    dx[place * place_step] += *dy;
  }
}

/* For dense planes and the winners that differentiation saves. Overlapping windows often have the
 * same winner, so the planes take turns, and no sum waits for the one before. */
INLINE void add_planes(const scattering *s, float *dx, const float *dy, const int32_t *winners,
                       int planes) {
  const int64_t places = s->places, windows = s->windows;
  const int64_t dx_step = s->dx.channel, dy_step = s->dy.channel, winners_step = s->winners.channel;
  for (int64_t i = 0; i < windows; i++) {
    UNROLLED (p, planes) {
      const int64_t place = winners[p * winners_step + i];
      if ((uint64_t)place >= (uint64_t)places) {
        hop_cpu_record_bad_index(s->cpu, s->op, place, places);
        return;
      }
      dx[p * dx_step + place] += dy[p * dy_step + i];
    }
  }
}

static void scatter(const scattering *s, int64_t image, int64_t first, int64_t channels) {
  const float *dy = (float *)s->data[HOP_WINDOW_FROM] + image * s->dy.batch + first * s->dy.channel;
  float *dx = (float *)s->data[HOP_WINDOW_TO] + image * s->dx.batch + first * s->dx.channel;
  const char *winners = s->data[HOP_WINDOW_WINNERS] +
                        (image * s->winners.batch + first * s->winners.channel) * s->winner_bytes;
  hop_move clear = {2, {{s->places, s->dx.place, 0, NULL}, {channels, s->dx.channel, 0, NULL}}};
  hop_cpu_move(s->cpu->loops, sizeof *dx, (char *)dx, (const char *)&(int64_t){0}, &clear);
  if (s->has_channels_last) {
    for (int64_t i = 0; i < s->windows; i++)
      add_each(s, dx, s->dx.channel, dy + i * s->dy.place, s->dy.channel,
               winners + i * s->winners.place * s->winner_bytes, s->winners.channel, channels);
    return;
  }
  const bool is_dense =
      s->winner_bytes == 4 && s->dx.place == 1 && s->dy.place == 1 && s->winners.place == 1;
  for (int64_t planes; channels; channels -= planes) {
    planes = is_dense && channels >= PLANES_IN_TURN ? PLANES_IN_TURN : 1;
    if (planes > 1)
      add_planes(s, dx, dy, (const int32_t *)winners, PLANES_IN_TURN);
    else if (is_dense)
      add_planes(s, dx, dy, (const int32_t *)winners, 1);
    else
      add_each(s, dx, 0, dy, s->dy.place, winners, s->winners.place, s->windows);
    dx += planes * s->dx.channel;
    dy += planes * s->dy.channel;
    winners += planes * s->winners.channel * s->winner_bytes;
  }
}

static void do_tasks(const void *job, int64_t first, int64_t end, struct hop_workspace *workspace) {
  (void)workspace;
  const scattering *s = job;
  const int64_t each = hop_divide_up(s->channels, s->at_once);
  for (int64_t task = first; task < end; task++) {
    const int64_t channel = task % each * s->at_once;
    scatter(s, task / each, channel, hop_min(s->at_once, s->channels - channel));
  }
}

static hop_status run(hop_queue *queue, void *state, char *const *data, char *workspace) {
  (void)workspace;
  scattering s = *(const scattering *)state;
  s.cpu = (hop_cpu *)queue;
  s.data = data;
  const double bytes = (double)(s.batch * s.channels) * (double)(s.places + 4 * s.windows) * 4;
  queue->context->launches++;
  HOP_TRY(
      hop_cpu_parallel(s.cpu, s.batch * hop_divide_up(s.channels, s.at_once), bytes, do_tasks, &s));
  return hop_take_fault(queue);
}

static struct strides strides_of(const hop_tensor *t) {
  return (struct strides){hop_step(t, 0), hop_step(t, 1), hop_stride_of_winner(t)};
}

static hop_status add_in_place(hop_queue *queue, const hop_windowing *request) {
  const hop_tensor *dx = request->to;
  scattering s = {.op = request->op,
                  .batch = dx->shape.length[0],
                  .channels = dx->shape.length[1],
                  .winner_bytes = (int64_t)hop_dtype_size(request->winners->dtype),
                  .dy = strides_of(request->from),
                  .dx = strides_of(dx),
                  .winners = strides_of(request->winners)};
  s.windows = hop_tensor_numel(request->from) / (s.batch * s.channels);
  s.places = hop_tensor_numel(dx) / (s.batch * s.channels);
  s.has_channels_last = s.channels > 1 && hop_abs(s.dx.channel) < hop_abs(s.dx.place);
  const int64_t turn = 2 * s.windows > s.places ? PLANES_IN_TURN : 1;
  s.at_once = s.has_channels_last ? CHANNELS_SIDE_BY_SIDE
                                  : hop_divide_up(TASK_ELEMENTS, turn * s.places) * turn;
  hop_opaque work = {.run = run, .state = &s, .state_bytes = sizeof s};
  return hop_run_windowing(queue, request, &work);
}

hop_status hop_cpu_sum_at_winners(hop_queue *queue, const hop_windowing *request) {
  const hop_tensor *dx = request->to;
  if (dx->dtype == HOP_FLOAT32 && hop_stride_of_winner(dx) && hop_stride_of_winner(request->from) &&
      hop_stride_of_winner(request->winners))
    return add_in_place(queue, request);
  return hop_sum_at_winners(queue, request);
}
