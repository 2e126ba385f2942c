/* Matrix products on a GPU: by the vendor's BLAS, or else by kernels/product.h. */
#include "core/numeric.h"
#include "gpu/blas.h"
#include "gpu/products.h"

static const hop_kernel kernel = {
    "hop_product", {"numeric.h", "element.h", "site.h", "multiply_add.h", "product.h"}, false};

enum { TEAM_SIDE = 16 }; /* as in the kernel */

static int64_t tile_count(const hop_product_layout *p, int64_t side) {
  return p->batch * hop_divide_up(p->rows, side) * hop_divide_up(p->columns, side);
}

/* The results along each side of a thread's share. More of them take fewer loads for each, but
 * only float32 sums leave enough registers for that. */
static int share_side(const hop_gpu_queue *gpu, const hop_product_layout *p) {
  const int64_t side = 8 * (int64_t)TEAM_SIDE;
  bool fills = hop_min(p->rows, p->columns) >= side &&
               tile_count(p, side) >= gpu->properties.multiprocessors;
  return fills && hop_compute_type(p->dtype) == HOP_FLOAT32 ? 8 : 4;
}

static hop_status launch(hop_queue *queue, void *state, char *const *data, char *workspace) {
  (void)workspace;
  hop_gpu_queue *gpu = (hop_gpu_queue *)queue;
  const hop_product_layout *p = state;
  int share = share_side(gpu, p);
  int64_t side = (int64_t)share * TEAM_SIDE;

  hop_recipe recipe;
  hop_recipe_begin(&recipe, gpu, &kernel, true);
  recipe.resident = 2 * HOP_THREADS;
  hop_begin_part(&recipe);
  HOP_PUT_DTYPE(&recipe, "Factor", p->dtype);
  HOP_PUT_DTYPE(&recipe, "Result", p->result_dtype);
  if (hop_is_float(p->dtype))
    HOP_PUT(&recipe, "  typedef decltype(Factor::value(0)) Sum;\n");
  else
    HOP_PUT(&recipe, "  typedef u%d Sum;\n", p->dtype == HOP_INT64 ? 64 : 32);
  HOP_PUT_CONSTANT(&recipe, "SHARE", share);
  HOP_PUT_CONSTANT(&recipe, "A_TRANSPOSED", hop_is_transposed(p->a));
  HOP_PUT_CONSTANT(&recipe, "B_TRANSPOSED", hop_is_transposed(p->b));
  HOP_PUT_POINTER(&recipe, "Result::Bits", "y", data[HOP_PRODUCT_Y]);
  HOP_PUT_POINTER(&recipe, "Factor::Bits", "a", data[HOP_PRODUCT_A]);
  HOP_PUT_POINTER(&recipe, "Factor::Bits", "b", data[HOP_PRODUCT_B]);
  HOP_PUT_WORD(&recipe, "rows", p->rows);
  HOP_PUT_WORD(&recipe, "columns", p->columns);
  HOP_PUT_WORD(&recipe, "terms", p->terms);
  HOP_PUT_WORD(&recipe, "adds", p->adds);
  HOP_PUT_WORD(&recipe, "y_line", p->y.row);
  HOP_PUT_WORD(&recipe, "a_line", hop_line_step(p->a));
  HOP_PUT_WORD(&recipe, "b_line", hop_line_step(p->b));
  HOP_PUT_WORD(&recipe, "y_matrix", p->y.batch);
  HOP_PUT_WORD(&recipe, "a_matrix", p->a.batch);
  HOP_PUT_WORD(&recipe, "b_matrix", p->b.batch);
  HOP_PUT_ANY_DIVISOR(&recipe, "Across", hop_divide_up(p->columns, side));
  HOP_PUT_ANY_DIVISOR(&recipe, "Down", hop_divide_up(p->rows, side));
  hop_end_part(&recipe, tile_count(p, side));
  return hop_launch(&recipe);
}

hop_status hop_gpu_multiply(hop_queue *queue, const hop_product *given) {
  hop_product product = *given;
  hop_product_layout layout = hop_product_layout_of(&product);
  const char *blas;
  bool is_done = false;
  HOP_TRY(hop_gpu_find_blas((hop_gpu_queue *)queue, &layout, &blas));
  if (blas && product.bias)
    HOP_TRY(hop_gpu_multiply_with_bias((hop_gpu_queue *)queue, &product, &is_done));
  if (is_done) return HOP_OK;
  HOP_TRY(hop_spread_bias(&product));
  layout.adds = product.adds;
  return hop_run_product(&product, (hop_opaque){.source = blas ? blas : "hop's tiles",
                                                .run = blas ? hop_gpu_call_blas : launch,
                                                .state = &layout,
                                                .state_bytes = sizeof layout,
                                                .only_launches = !blas});
}
