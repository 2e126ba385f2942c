#include "gpu/routines.h"

#include "gpu/blas.h"
#include "gpu/products.h"
#include "gpu/sorting.h"

const hop_routines hop_gpu_routines = {
    .list_marks = hop_gpu_list_marks,
    .multiply = hop_gpu_multiply,
    .describe_blas = hop_gpu_describe_blas,
    .convolve = hop_gpu_convolve,
    .correlate = hop_gpu_correlate,
    .window = hop_gpu_window,
    .sort = hop_gpu_sort,
    .search = hop_gpu_search,
    .unsort = hop_gpu_unsort,
};
