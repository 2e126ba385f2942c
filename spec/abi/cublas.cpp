// Compiles only if gpu/blas_abi.h agrees with the cuBLAS headers on the include path.
#define CUBLASAPI
#include <cublasLt.h>
#include <cublas_api.h>

#include "gpu/blas_abi.h"
#include "matching.h"

CHECK_VALUE(MAJOR, CUBLAS_VER_MAJOR)

#define X(field, amd, nvidia) CHECK_NAME(#nvidia, nvidia) CHECK_TYPE(hop_blas_api, field, nvidia)
HOP_BLAS_SYMBOLS(X)
#undef X
#define X(field, amd_name, amd_value, name, value) CHECK_VALUE(value, name)
HOP_BLAS_CONSTANTS(X)
#undef X

// C++ gets a second function of this name. The cast compiles only if one has just this type.
using Multiply = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                    int, const void *, const void *, cudaDataType, int, long long,
                                    const void *, cudaDataType, int, long long, const void *,
                                    void *, cudaDataType, int, long long, int, cublasComputeType_t,
                                    cublasGemmAlgo_t);
#define X(field, symbol)                                                                           \
  CHECK_NAME(#symbol, symbol)                                                                      \
  static_assert(functions_match(decltype(hop_cublas_api::field){}, decltype(Multiply(symbol)){}));
HOP_CUBLAS_SYMBOLS(X)
#undef X

#define X(field, symbol) CHECK_NAME(#symbol, symbol) CHECK_TYPE(hop_lt_api, field, symbol)
HOP_LT_SYMBOLS(X)
#undef X
#define X(name, their_name, value) CHECK_VALUE(name, their_name)
HOP_LT_CONSTANTS(X)
CHECK_FIELD(hop_lt_choice, algorithm, cublasLtMatmulHeuristicResult_t, algo)
CHECK_FIELD(hop_lt_choice, workspace_bytes, cublasLtMatmulHeuristicResult_t, workspaceSize)
CHECK_FIELD(hop_lt_choice, status, cublasLtMatmulHeuristicResult_t, state)
