#include "core/product.h"

#include <stdlib.h>
#include <string.h>

#include "core/plan.h"
#include "core/view.h"

static hop_matrix_steps steps_of(const hop_tensor *matrices) {
  int64_t rows = matrices->shape.length[1], columns = matrices->shape.length[2];
  hop_matrix_steps steps = {hop_step(matrices, 0), matrices->strides[1], matrices->strides[2]};
  if (columns == 1) steps.column = 1;
  if (rows == 1) steps.row = steps.column == 1 ? columns : 1;
  return steps;
}

hop_product_layout hop_product_layout_of(const hop_product *product) {
  const int64_t *lengths = product->y->shape.length;
  return (hop_product_layout){.dtype = product->a->dtype,
                              .result_dtype = product->y->dtype,
                              .batch = lengths[0],
                              .rows = lengths[1],
                              .columns = lengths[2],
                              .terms = product->a->shape.length[2],
                              .y = steps_of(product->y),
                              .a = steps_of(product->a),
                              .b = steps_of(product->b),
                              .adds = product->adds};
}

hop_status hop_run_product(const hop_product *product, hop_opaque work) {
  work.name = "matmul";
  hop_add_use(&work, product->y, true);
  hop_add_use(&work, product->a, false);
  hop_add_use(&work, product->b, false);
  if (product->bias) hop_add_use(&work, product->bias, false);
  return hop_run_opaque(product->y->storage->queue, &work);
}

hop_status hop_spread_bias(hop_product *product) {
  if (!product->bias) return HOP_OK;
  const hop_tensor *y = product->y;
  hop_tensor rows = *product->bias;
  hop_broadcast_view(&rows, &y->shape);
  product->bias = NULL;
  product->adds = true;
  hop_plan plan;
  hop_plan_map(&plan, "linear", y);
  hop_add_read(&plan, hop_add_operand(&plan, &rows, plan.rank));
  return hop_run(y->storage->queue, &plan, 1);
}

hop_status hop_may_use_blas(const hop_queue *queue, bool *may) {
  const char *setting = getenv("HOP_BLAS");
  if (!setting || !*setting) setting = "on";
  bool is_cpu = queue->device == HOP_CPU;
  *may = strcmp(setting, "on") == 0 || strcmp(setting, is_cpu ? "cpu" : "gpu") == 0;
  if (*may || strcmp(setting, "off") == 0 || strcmp(setting, is_cpu ? "gpu" : "cpu") == 0)
    return HOP_OK;
  return hop_refuse(queue->context, "HOP_BLAS must be on, off, cpu or gpu, got \"%.60s\"", setting);
}
