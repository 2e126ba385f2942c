#include "cpu/routines.h"

#include "cpu/blas.h"
#include "cpu/products.h"
#include "cpu/sorting.h"

const hop_routines hop_cpu_routines = {
    .list_marks = hop_cpu_list_marks,
    .multiply = hop_cpu_multiply,
    .describe_blas = hop_cpu_describe_blas,
    .put = hop_cpu_put,
    .convolve = hop_cpu_convolve,
    .correlate = hop_cpu_correlate,
    .window = hop_cpu_window,
    .sort = hop_cpu_sort,
    .search = hop_cpu_search,
    .unsort = hop_cpu_unsort,
};
