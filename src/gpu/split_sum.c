/* The segmented sum in two steps. The picks are cut into parts, which are summed as further batches
 * into a dense scratch. A reduction then joins the parts, with the initial values, into the output.
 *
 * That fills the device however few the rows are, and shares out the picks of a crowded one. With a
 * single part, it lets tiles serve an output that they cannot write themselves. */
#include "gpu/batch.h"
#include "gpu/segment_sum.h"

static int longest_pick_axis(const hop_plan *plan) {
  hop_axes picks = plan->axes[HOP_REDUCED];
  int longest = picks.first;
  for (int axis = picks.first; axis < picks.first + picks.count; axis++)
    if (plan->length[axis] > plan->length[longest]) longest = axis;
  return longest;
}

static int add_test(hop_plan *plan, int axis, hop_operation test, int64_t number) {
  hop_form *coordinate = hop_add_form(plan, 0);
  coordinate->step[axis] = 1;
  int counter = hop_add_counter(plan, coordinate);
  return hop_add_binary(plan, test, counter, hop_add_int64(plan, number));
}

/* Every part is as long as the last, which has the remainder too. The others then reach into the
 * next, and leave out what they find there. Returns the axis of the parts. */
static int cut_picks(hop_plan *plan, int64_t parts) {
  int picks = longest_pick_axis(plan), value = plan->node_count - 1;
  int64_t share = plan->length[picks] / parts, remainder = plan->length[picks] % parts;
  int part = hop_add_axis(plan, parts, HOP_BATCH);
  plan->length[picks] = share + remainder;
  for (hop_form *form = plan->forms; form < plan->forms + plan->form_count; form++)
    form->step[part] = form->step[picks] * share;
  if (remainder) {
    int is_own = add_test(plan, picks, HOP_LESS, share);
    int is_last = add_test(plan, part, HOP_EQUAL, parts - 1);
    hop_keep_only_if(plan, hop_add_binary(plan, HOP_OR, is_own, is_last), value);
  }
  return part;
}

static hop_operand copy_operand(hop_plan *to, hop_operand operand) {
  if (!operand.tensor) return operand;
  hop_form *offset = hop_add_form(to, 0);
  *offset = *operand.offset;
  return (hop_operand){operand.tensor, offset};
}

static hop_status sum_and_join(hop_gpu_queue *gpu, hop_plan *plan, hop_sum_strategy strategy,
                               const hop_tensor *scratch) {
  hop_form partials = {0};
  hop_tiled_steps(plan, partials.step);
  int64_t parts = scratch->shape.length[0];
  int part = parts > 1 ? cut_picks(plan, parts) : -1;
  if (parts > 1) partials.step[part] = scratch->shape.length[1];

  hop_plan join;
  hop_plan_begin(&join, plan->op, HOP_REDUCE, &(hop_shape){0});
  join.reducer = plan->reducer;
  for (int axis = 0; axis < plan->rank; axis++)
    hop_add_axis(&join, plan->role[axis] == HOP_REDUCED ? 1 : plan->length[axis],
                 axis == part ? HOP_REDUCED : HOP_KEPT);
  hop_add_read(&join, copy_operand(&join, (hop_operand){scratch, &partials}));
  join.output = copy_operand(&join, plan->output);
  join.initial = copy_operand(&join, plan->initial);

  plan->output.tensor = scratch;
  *plan->output.offset = partials;
  if (plan->initial.tensor) *plan->initial.offset = (hop_form){0}; /* to keep no axes apart */
  plan->initial.tensor = NULL;
  HOP_TRY(hop_gpu_sum_by(gpu, plan, strategy));
  return hop_run_as_plain_fold(gpu, &join);
}

hop_status hop_gpu_split_sum(hop_gpu_queue *gpu, hop_plan *plan, hop_sum_strategy strategy,
                             int64_t parts) {
  hop_arrange(plan, plan->output.offset, HOP_KEPT);
  int64_t size = plan->axes[HOP_BATCH].size * plan->axes[HOP_ROW].size * plan->axes[HOP_KEPT].size;
  hop_tensor *scratch;
  HOP_TRY(hop_tensor_create(&gpu->queue, &(hop_shape){2, {parts, size}},
                            hop_result_node(plan)->type, NULL, &scratch));
  hop_batch batch = {0}, *outer = gpu->batch;
  gpu->batch = outer ? outer : &batch;
  hop_status status = hop_end_batch(&batch, sum_and_join(gpu, plan, strategy, scratch));
  gpu->batch = outer;
  hop_tensor_release(scratch);
  return status;
}

/* ---- The estimate, as sum_cost.h has it ---- */

int64_t hop_possible_parts(const hop_plan *plan, int64_t most) {
  /* Arranging may give each role one more axis. */
  if (!hop_has_room(plan, 9, 2, 0) || plan->rank + HOP_ROLE_COUNT >= HOP_MAX_AXES) return 1;
  const int64_t length = plan->length[longest_pick_axis(plan)], least_share_of_waste = 32;
  int64_t parts = hop_max(hop_min(most, length), 1);
  while (parts > 1 && length % parts * least_share_of_waste > length / parts) parts--;
  return parts;
}

int hop_list_splits(const hop_plan *plan, const hop_sum_work *work, int64_t *parts) {
  const double fewest_picks = 256, most_for_a_multiprocessor = 32;
  /* A part's totals should be much fewer than its terms. */
  double most = work->picks / fmax(2 * work->rows, fewest_picks);
  int count = 0;
  for (int64_t wanted =
           (int64_t)(work->multiprocessors * most_for_a_multiprocessor / work->batches);
       wanted > 1 && count < HOP_MOST_SPLITS; wanted /= 2) {
    if ((double)wanted > most) continue;
    parts[count] = hop_possible_parts(plan, wanted);
    count += parts[count] > 1 && (!count || parts[count] < parts[count - 1]);
  }
  return count;
}

hop_sum_work hop_work_in_parts(const hop_plan *plan, const hop_sum_work *work, int64_t parts) {
  hop_sum_work own = *work;
  own.batches *= (double)parts;
  own.picks = ceil(own.picks / (double)parts);
  own.crowd /= (double)parts;
  own.result_bytes = (double)hop_dtype_size(hop_result_node(plan)->type);
  own.initial_bytes = 0;
  return own;
}

double hop_joining_time(const hop_sum_work *work, const hop_sum_work *in_parts) {
  double bytes = in_parts->batches * in_parts->result_bytes +
                 work->batches * (work->result_bytes + work->initial_bytes);
  return hop_kernel_time(
      work, (hop_kernel_cost){.latency = 1000, .bytes = bytes * work->rows * work->columns});
}
