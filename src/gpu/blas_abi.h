/* All that hop takes from cuBLAS and rocBLAS, so that no header of theirs is needed to build.
 * spec/abi/ checks this file against the real ones. Both take matrices in column-major order. */
#ifndef HOP_GPU_BLAS_ABI_H
#define HOP_GPU_BLAS_ABI_H

#include <stddef.h>
#include <stdint.h>

/* ---- Both: (field, rocBLAS's symbol, cuBLAS's symbol) ---- */

typedef struct hop_blas_api {
  int (*create)(void **handle);
  int (*destroy)(void *handle);
  int (*set_stream)(void *handle, void *stream);
  int (*set_mode)(void *handle, int mode);
  const char *(*status_text)(int status);
} hop_blas_api;

#define HOP_BLAS_SYMBOLS(X)                                                                        \
  X(create, rocblas_create_handle, cublasCreate_v2)                                                \
  X(destroy, rocblas_destroy_handle, cublasDestroy_v2)                                             \
  X(set_stream, rocblas_set_stream, cublasSetStream_v2)                                            \
  X(set_mode, rocblas_set_atomics_mode, cublasSetMathMode)                                         \
  X(status_text, rocblas_status_to_string, cublasGetStatusString)

/* (field, rocBLAS's name and value, cuBLAS's name and value)
 *
 * The mode takes away what each would otherwise do against hop's promises: rocBLAS would add with
 * atomics, and cuBLAS would add partial sums in 16 bits. Neither uses TF32 unless asked to. */
#define HOP_BLAS_CONSTANTS(X)                                                                      \
  X(mode, rocblas_atomics_not_allowed, 0, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16)    \
  X(out_of_memory, rocblas_status_memory_error, 5, CUBLAS_STATUS_ALLOC_FAILED, 3)                  \
  X(as_it_is, rocblas_operation_none, 111, CUBLAS_OP_N, 0)                                         \
  X(transposed, rocblas_operation_transpose, 112, CUBLAS_OP_T, 1)                                  \
  X(float16, rocblas_datatype_f16_r, 150, CUDA_R_16F, 2)                                           \
  X(bfloat16, rocblas_datatype_bf16_r, 168, CUDA_R_16BF, 14)                                       \
  X(float32, rocblas_datatype_f32_r, 151, CUDA_R_32F, 0)                                           \
  X(float64, rocblas_datatype_f64_r, 152, CUDA_R_64F, 1)                                           \
  X(sums_in_float32, rocblas_datatype_f32_r, 151, CUBLAS_COMPUTE_32F, 68)                          \
  X(sums_in_float64, rocblas_datatype_f64_r, 152, CUBLAS_COMPUTE_64F, 70)                          \
  X(any_algorithm, rocblas_gemm_algo_standard, 0, CUBLAS_GEMM_DEFAULT, -1)

/* ---- Each alone: (field, symbol) ---- */

/* y = scale a b + c_scale c */
typedef struct hop_rocblas_api {
  int (*multiply)(void *handle, int a_form, int b_form, int rows, int columns, int terms,
                  const void *scale, const void *a, int a_type, int a_step, int64_t a_batch_step,
                  const void *b, int b_type, int b_step, int64_t b_batch_step, const void *c_scale,
                  const void *c, int c_type, int c_step, int64_t c_batch_step, void *y, int y_type,
                  int y_step, int64_t y_batch_step, int batch, int sums, int algorithm,
                  int32_t solution, uint32_t flags);
} hop_rocblas_api;

#define HOP_ROCBLAS_SYMBOLS(X) X(multiply, rocblas_gemm_strided_batched_ex)

/* y = scale a b + y_scale y */
typedef struct hop_cublas_api {
  int (*multiply)(void *handle, int a_form, int b_form, int rows, int columns, int terms,
                  const void *scale, const void *a, int a_type, int a_step, long long a_batch_step,
                  const void *b, int b_type, int b_step, long long b_batch_step,
                  const void *y_scale, void *y, int y_type, int y_step, long long y_batch_step,
                  int batch, int sums, int algorithm);
} hop_cublas_api;

#define HOP_CUBLAS_SYMBOLS(X) X(multiply, cublasGemmStridedBatchedEx)

/* ---- cuBLASLt, which libcublas links to. A handle of cuBLAS serves it too. ---- */

typedef struct hop_lt_choice {
  uint64_t algorithm[8];
  size_t workspace_bytes;
  int status, unused[5];
} hop_lt_choice;

typedef struct hop_lt_api {
  int (*create_operation)(void **operation, int sums, int scale_type);
  int (*set_operation)(void *operation, int attribute, const void *value, size_t bytes);
  int (*destroy_operation)(void *operation);
  int (*create_matrix)(void **matrix, int type, uint64_t rows, uint64_t columns, int64_t step);
  int (*destroy_matrix)(void *matrix);
  int (*create_limits)(void **limits);
  int (*set_limit)(void *limits, int attribute, const void *value, size_t bytes);
  int (*destroy_limits)(void *limits);
  int (*choose)(void *handle, void *operation, void *of_a, void *of_b, void *of_c, void *of_y,
                void *limits, int wanted, void *choices, int *count);
  int (*multiply)(void *handle, void *operation, const void *scale, const void *a, void *of_a,
                  const void *b, void *of_b, const void *c_scale, const void *c, void *of_c,
                  void *y, void *of_y, const void *algorithm, void *workspace,
                  size_t workspace_bytes, void *stream);
} hop_lt_api;

#define HOP_LT_SYMBOLS(X)                                                                          \
  X(create_operation, cublasLtMatmulDescCreate)                                                    \
  X(set_operation, cublasLtMatmulDescSetAttribute)                                                 \
  X(destroy_operation, cublasLtMatmulDescDestroy)                                                  \
  X(create_matrix, cublasLtMatrixLayoutCreate)                                                     \
  X(destroy_matrix, cublasLtMatrixLayoutDestroy)                                                   \
  X(create_limits, cublasLtMatmulPreferenceCreate)                                                 \
  X(set_limit, cublasLtMatmulPreferenceSetAttribute)                                               \
  X(destroy_limits, cublasLtMatmulPreferenceDestroy)                                               \
  X(choose, cublasLtMatmulAlgoGetHeuristic)                                                        \
  X(multiply, cublasLtMatmul)

/* (hop's name, cuBLASLt's name, value) */
#define HOP_LT_CONSTANTS(X)                                                                        \
  X(HOP_LT_A_FORM, CUBLASLT_MATMUL_DESC_TRANSA, 3)                                                 \
  X(HOP_LT_B_FORM, CUBLASLT_MATMUL_DESC_TRANSB, 4)                                                 \
  X(HOP_LT_EPILOGUE, CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                                             \
  X(HOP_LT_BIAS, CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)                                             \
  X(HOP_LT_ADDS_BIAS, CUBLASLT_EPILOGUE_BIAS, 4)                                                   \
  X(HOP_LT_WORKSPACE, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)                                 \
  X(HOP_LT_PARTIAL_SUMS, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3)                            \
  X(HOP_LT_STAY_WIDE, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)                                   \
  X(HOP_LT_A_ALIGNMENT, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)                             \
  X(HOP_LT_B_ALIGNMENT, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)                             \
  X(HOP_LT_C_ALIGNMENT, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)                             \
  X(HOP_LT_Y_ALIGNMENT, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)

#define X(name, their_name, value) name = (value),
enum { HOP_LT_CONSTANTS(X) };
#undef X

#endif
