/* Each queue has a handle of its own, with one stream at a time and the workspace that the library
 * gives it. Both vendors then promise the same bits from run to run. rocBLAS asks that the old
 * stream's work ends before a new one uses the workspace, which hop_set_stream sees to. */
#include "gpu/blas.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/numeric.h"
#include "core/tracer.h"
#include "gpu/blas_abi.h"

typedef struct constants {
#define X(field, ...) int field;
  HOP_BLAS_CONSTANTS(X)
#undef X
} constants;

#define AMD(field, amd_name, amd_value, nvidia_name, nvidia_value) .field = (amd_value),
#define NVIDIA(field, amd_name, amd_value, nvidia_name, nvidia_value) .field = (nvidia_value),
static const struct library {
  const char *name, *stem;
  constants values;
} libraries[] = {
    [HOP_AMD] = {"rocBLAS", "librocblas", {HOP_BLAS_CONSTANTS(AMD)}},
    [HOP_NVIDIA] = {"cuBLAS", "libcublas", {HOP_BLAS_CONSTANTS(NVIDIA)}},
};
#undef AMD
#undef NVIDIA

/* Written once, under `search`. */
static pthread_once_t search = PTHREAD_ONCE_INIT;
static hop_found found;
static hop_blas_api api;
static hop_rocblas_api rocblas;
static hop_cublas_api cublas;
static hop_lt_api lt;

static const struct library *library_of(const hop_gpu_queue *gpu) {
  return &libraries[gpu->runtime->vendor];
}

/* ---- Loading ---- */

static bool takes(const hop_search *wanted, void *library) {
#define AMD(field, amd_symbol, nvidia_symbol) {#amd_symbol, &api.field},
#define NVIDIA(field, amd_symbol, nvidia_symbol) {#nvidia_symbol, &api.field},
#define ROCBLAS(field, symbol) {#symbol, &rocblas.field},
#define CUBLAS(field, symbol) {#symbol, &cublas.field},
#define LT(field, symbol) {#symbol, &lt.field},
  static const hop_symbol amd[] = {HOP_BLAS_SYMBOLS(AMD) HOP_ROCBLAS_SYMBOLS(ROCBLAS){0}};
  static const hop_symbol nvidia[] = {HOP_BLAS_SYMBOLS(NVIDIA) HOP_CUBLAS_SYMBOLS(CUBLAS)
                                          HOP_LT_SYMBOLS(LT){0}};
#undef AMD
#undef NVIDIA
#undef ROCBLAS
#undef CUBLAS
#undef LT
  return hop_require_symbols(wanted, library, wanted->vendor == HOP_AMD ? amd : nvidia);
}

static void load(void) {
  const hop_gpu_runtime *runtime = hop_gpu_loaded_runtime();
  hop_search wanted = {.vendor = runtime->vendor,
                       .stem = libraries[runtime->vendor].stem,
                       .oldest = HOP_CUDA_OLDEST,
                       .newest = (int)hop_min(runtime->major_version, HOP_CUDA_NEWEST),
                       .takes = takes,
                       .found = &found};
  /* A rocBLAS of another ROCm would bring a second runtime. HIP 7 has librocblas.so.5, 6 has .4,
   * and 5 has those before. */
  if (runtime->vendor == HOP_AMD) {
    wanted.newest = runtime->major_version - 2;
    wanted.oldest = runtime->major_version > HOP_HIP_OLDEST ? wanted.newest : 0;
    wanted.beside = runtime->library.file;
  }
  hop_find_library(&wanted);
}

static bool is_loaded(void) {
  pthread_once(&search, load);
  return *found.file;
}

hop_status hop_gpu_find_blas(hop_gpu_queue *gpu, const hop_product_layout *p, const char **name) {
  const int64_t sizes[] = {
      p->batch, p->rows, p->columns, p->terms, p->y.row, hop_line_step(p->a), hop_line_step(p->b)};
  bool may;
  HOP_TRY(hop_may_use_blas(&gpu->queue, &may));
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) may &= sizes[i] <= INT_MAX;
  /* cuBLAS has no bfloat16 before sm_80. */
  if (p->dtype == HOP_BFLOAT16 && gpu->runtime->vendor == HOP_NVIDIA)
    may &= strtol(gpu->properties.target + strlen("sm_"), NULL, 10) >= 80;
  *name = may && hop_is_float(p->dtype) && is_loaded() ? library_of(gpu)->name : NULL;
  return HOP_OK;
}

void hop_gpu_describe_blas(hop_queue *queue, char *text, size_t size) {
  const char *name = library_of((hop_gpu_queue *)queue)->name;
  if (is_loaded())
    snprintf(text, size, "%s, %s", name, found.file);
  else
    snprintf(text, size, "none: found no %s%s", name, hop_reasons_of(&found).text);
}

/* ---- Calling ---- */

static hop_status check(const hop_gpu_queue *gpu, const char *action, int status) {
  if (!status) return HOP_OK;
  const struct library *library = library_of(gpu);
  return hop_fail(gpu->queue.context,
                  status == library->values.out_of_memory ? HOP_ERROR_MEMORY : HOP_ERROR_DEVICE,
                  "%s cannot %s on gpu:%d: %s", library->name, action, gpu->queue.device,
                  api.status_text(status));
}

void hop_gpu_close_blas(hop_gpu_queue *gpu) {
  if (gpu->blas) api.destroy(gpu->blas);
  gpu->blas = NULL;
}

static hop_status ready_handle(hop_gpu_queue *gpu) {
  if (gpu->blas && gpu->blas_stream == gpu->queue.stream) return HOP_OK;
  void *handle = gpu->blas;
  if (!handle) HOP_TRY(check(gpu, "start", api.create(&handle)));
  gpu->blas = handle;
  gpu->blas_stream = gpu->queue.stream;
  int status = api.set_mode(handle, library_of(gpu)->values.mode);
  if (!status) status = api.set_stream(handle, gpu->queue.stream);
  if (status) hop_gpu_close_blas(gpu);
  return check(gpu, "start", status);
}

static int type_of(const constants *values, hop_dtype dtype) {
  return dtype == HOP_FLOAT16    ? values->float16
         : dtype == HOP_BFLOAT16 ? values->bfloat16
         : dtype == HOP_FLOAT32  ? values->float32
                                 : values->float64;
}

static int form_of(const constants *values, hop_matrix_steps steps) {
  return hop_is_transposed(steps) ? values->transposed : values->as_it_is;
}

/* In column-major order each matrix reads as its transpose, so the factors change places. */
hop_status hop_gpu_call_blas(hop_queue *queue, void *state, char *const *data, char *workspace) {
  (void)workspace;
  hop_gpu_queue *gpu = (hop_gpu_queue *)queue;
  const hop_product_layout *p = state;
  const constants *values = &library_of(gpu)->values;
  HOP_TRY(hop_gpu_activate(gpu));
  HOP_TRY(ready_handle(gpu));

  static const float floats[] = {0, 1};
  static const double doubles[] = {0, 1};
  bool is_double = p->dtype == HOP_FLOAT64;
  const void *one = is_double ? (const void *)&doubles[1] : &floats[1];
  const void *kept = is_double ? (const void *)&doubles[p->adds] : &floats[p->adds];
  int type = type_of(values, p->dtype);
  int sums = is_double ? values->sums_in_float64 : values->sums_in_float32;
#define FACTOR(place, steps) data[place], type, (int)hop_line_step(steps), (steps).batch
#define FACTORS                                                                                    \
  gpu->blas, form_of(values, p->b), form_of(values, p->a), (int)p->columns, (int)p->rows,          \
      (int)p->terms, one, FACTOR(HOP_PRODUCT_B, p->b), FACTOR(HOP_PRODUCT_A, p->a)
#define RESULT data[HOP_PRODUCT_Y], type_of(values, p->result_dtype), (int)p->y.row, p->y.batch
  int status =
      gpu->runtime->vendor == HOP_AMD
          ? rocblas.multiply(FACTORS, kept, RESULT, RESULT, (int)p->batch, sums,
                             values->any_algorithm, 0, 0)
          : cublas.multiply(FACTORS, kept, RESULT, (int)p->batch, sums, values->any_algorithm);
#undef FACTOR
#undef FACTORS
#undef RESULT
  queue->context->launches += !status;
  return check(gpu, "multiply", status);
}

/* ---- With a bias, through cuBLASLt ---- */

enum {
  ALIGNMENT = 16,            /* bytes, which opaque work may count on from run to run */
  MOST_WORKSPACE = 32 << 20, /* as NVIDIA advises for Hopper */
};

typedef struct biased_product {
  hop_product_layout layout;
  hop_lt_choice choice;
} biased_product;

typedef struct descriptors {
  void *operation, *y, *a, *b;
} descriptors;

static int describe_matrix(void **matrix, int type, int64_t rows, int64_t columns,
                           hop_matrix_steps steps) {
  bool is_transposed = hop_is_transposed(steps);
  return lt.create_matrix(matrix, type, is_transposed ? rows : columns,
                          is_transposed ? columns : rows, hop_line_step(steps));
}

/* Whether or not it fails, `forget` must follow. */
static int describe(const hop_product_layout *p, const void *bias, descriptors *d) {
  const constants *values = &libraries[HOP_NVIDIA].values;
  const int32_t settings[][2] = {{HOP_LT_A_FORM, form_of(values, p->b)},
                                 {HOP_LT_B_FORM, form_of(values, p->a)},
                                 {HOP_LT_EPILOGUE, HOP_LT_ADDS_BIAS}};
  int type = type_of(values, p->dtype);
  *d = (descriptors){0};
  int status = lt.create_operation(&d->operation, values->sums_in_float32, values->float32);
  for (size_t i = 0; i < sizeof settings / sizeof *settings && !status; i++)
    status = lt.set_operation(d->operation, settings[i][0], &settings[i][1], sizeof(int32_t));
  if (!status) status = lt.set_operation(d->operation, HOP_LT_BIAS, &bias, sizeof bias);
  if (!status) status = describe_matrix(&d->y, type, p->rows, p->columns, p->y);
  if (!status) status = describe_matrix(&d->a, type, p->rows, p->terms, p->a);
  if (!status) status = describe_matrix(&d->b, type, p->terms, p->columns, p->b);
  return status;
}

static void forget(const descriptors *d) {
  if (d->operation) lt.destroy_operation(d->operation);
  if (d->y) lt.destroy_matrix(d->y);
  if (d->a) lt.destroy_matrix(d->a);
  if (d->b) lt.destroy_matrix(d->b);
}

/* The choice depends on the layout alone, so the results repeat. */
static bool choose_algorithm(const hop_gpu_queue *gpu, biased_product *product) {
  static const int32_t settings[][2] = {{HOP_LT_PARTIAL_SUMS, HOP_LT_STAY_WIDE},
                                        {HOP_LT_A_ALIGNMENT, ALIGNMENT},
                                        {HOP_LT_B_ALIGNMENT, ALIGNMENT},
                                        {HOP_LT_C_ALIGNMENT, ALIGNMENT},
                                        {HOP_LT_Y_ALIGNMENT, ALIGNMENT}};
  const uint64_t workspace = MOST_WORKSPACE;
  void *limits = NULL;
  descriptors d;
  int count = 0;
  /* It takes the bias's alignment from its address, and reads nothing there. */
  int status = describe(&product->layout, hop_as_pointer(ALIGNMENT), &d);
  if (!status) status = lt.create_limits(&limits);
  for (size_t i = 0; i < sizeof settings / sizeof *settings && !status; i++)
    status = lt.set_limit(limits, settings[i][0], &settings[i][1], sizeof(int32_t));
  if (!status) status = lt.set_limit(limits, HOP_LT_WORKSPACE, &workspace, sizeof workspace);
  if (!status)
    status =
        lt.choose(gpu->blas, d.operation, d.b, d.a, d.y, d.y, limits, 1, &product->choice, &count);
  if (limits) lt.destroy_limits(limits);
  forget(&d);
  return !status && count && !product->choice.status;
}

static hop_status call_with_bias(hop_queue *queue, void *state, char *const *data,
                                 char *workspace) {
  hop_gpu_queue *gpu = (hop_gpu_queue *)queue;
  const biased_product *product = state;
  HOP_TRY(hop_gpu_activate(gpu));
  HOP_TRY(ready_handle(gpu));
  const float one = 1, zero = 0;
  descriptors d;
  int status = describe(&product->layout, data[HOP_PRODUCT_BIAS], &d);
  if (!status)
    status = lt.multiply(gpu->blas, d.operation, &one, data[HOP_PRODUCT_B], d.b,
                         data[HOP_PRODUCT_A], d.a, &zero, data[HOP_PRODUCT_Y], d.y,
                         data[HOP_PRODUCT_Y], d.y, product->choice.algorithm, workspace,
                         product->choice.workspace_bytes, queue->stream);
  forget(&d);
  queue->context->launches += !status;
  return check(gpu, "multiply", status);
}

/* Kernels for other lines may leave the bias to a second pass, and so round twice. */
static bool has_aligned_lines(const hop_product *product, const hop_product_layout *p) {
  uint64_t lengths =
      (uint64_t)(p->columns | p->terms | p->y.row | hop_line_step(p->a) | hop_line_step(p->b));
  uint64_t bits = lengths * hop_dtype_size(p->dtype);
  const hop_tensor *tensors[] = {product->y, product->a, product->b, product->bias};
  for (int i = 0; i <= HOP_PRODUCT_BIAS; i++) bits |= (uintptr_t)hop_tensor_data(tensors[i]);
  return bits % ALIGNMENT == 0;
}

hop_status hop_gpu_multiply_with_bias(hop_gpu_queue *gpu, const hop_product *product, bool *can) {
  biased_product state = {.layout = hop_product_layout_of(product)};
  const hop_product_layout *p = &state.layout;
  *can = gpu->runtime->vendor == HOP_NVIDIA && p->dtype != HOP_FLOAT64 &&
         has_aligned_lines(product, p);
  if (!*can) return HOP_OK;
  HOP_TRY(hop_gpu_activate(gpu));
  HOP_TRY(ready_handle(gpu));
  *can = choose_algorithm(gpu, &state);
  if (!*can) return HOP_OK;
  return hop_run_product(product, (hop_opaque){.source = "cuBLAS",
                                               .run = call_with_bias,
                                               .state = &state,
                                               .state_bytes = sizeof state,
                                               .workspace_bytes = state.choice.workspace_bytes});
}
