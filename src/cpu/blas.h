/* OpenBLAS, loaded when first needed, and held to one thread while hop uses it. */
#ifndef HOP_CPU_BLAS_H
#define HOP_CPU_BLAS_H

#include "core/product.h"

/* The library, or NULL if it is off, absent or unfit. */
typedef struct hop_cblas hop_cblas;
hop_status hop_cpu_find_blas(const hop_queue *queue, const hop_cblas **blas);
/* Whether the library that was found uses narrower vectors than the processor has, as it does for
 * a model that is newer than itself. */
bool hop_cpu_blas_has_narrow_vectors(void);
/* The routine that describes it. */
void hop_cpu_describe_blas(hop_queue *queue, char *text, size_t size);

/* Its number of threads is the whole process's, and would change the results. Between these two
 * calls it is 1, and afterwards what it was. They may nest, on any threads. */
void hop_cpu_hold_blas(const hop_cblas *blas);
void hop_cpu_release_blas(const hop_cblas *blas);

/* One matrix of a product in float32 or float64, whose lengths and steps fit in an int. */
void hop_cpu_call_blas(const hop_cblas *blas, const hop_product_layout *product, void *y,
                       const void *a, const void *b);

#endif
