#include "cpu/blas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/blas_abi.h"

/* OpenBLAS has a fixed number of buffers, which is 50 or more, and each caller takes one. */
enum { MOST_CALLERS = 48 };

static pthread_once_t search = PTHREAD_ONCE_INIT;
static hop_cblas functions;
static bool is_loaded;
static char description[512];

static sem_t free_buffers;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int holders, threads_before;

/* ---- Loading ---- */

/* Returns the symbol that the library lacks, or NULL. */
static const char *bind_symbols(void *library) {
#define X(field, symbol)                                                                           \
  {                                                                                                \
    void *function = dlsym(library, #symbol);                                                      \
    if (!function) return #symbol;                                                                 \
    memcpy(&functions.field, &function, sizeof function);                                          \
  }
  HOP_CBLAS_SYMBOLS(X)
#undef X
  return NULL;
}

/* With OpenMP, each calling thread would have a number of threads of its own. */
static const char *objection(const char *configuration) {
  if (strstr(configuration, "USE64BITINT")) return "it has 64-bit integers";
  if (functions.get_threading() == HOP_OPENBLAS_PTHREADS || strstr(configuration, "USE_LOCKING"))
    return NULL;
  return "it is not the build for pthreads";
}

/* A forked child has none of the threads that were inside the library. */
static void start_afresh(void) {
  holders = 0;
  pthread_mutex_init(&lock, NULL);
  sem_init(&free_buffers, 0, MOST_CALLERS);
}

static void load(void) {
  /* It starts threads as it loads, and those must not take the host's signals. */
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  void *library = dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_LOCAL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);

  const char *missing = library ? bind_symbols(library) : NULL;
  const char *problem = !library  ? dlerror()
                        : missing ? missing
                                  : objection(functions.get_configuration());
  if (!problem && pthread_atfork(NULL, NULL, start_afresh)) problem = "out of memory";
  is_loaded = !problem;
  if (is_loaded) {
    start_afresh();
    snprintf(description, sizeof description, "%s", functions.get_configuration());
  } else {
    snprintf(description, sizeof description, "none: OpenBLAS: %s%s", missing ? "it lacks " : "",
             problem);
  }
}

hop_status hop_cpu_find_blas(const hop_queue *queue, const hop_cblas **blas) {
  bool may;
  HOP_TRY(hop_may_use_blas(queue, &may));
  if (may) pthread_once(&search, load);
  *blas = may && is_loaded ? &functions : NULL;
  return HOP_OK;
}

bool hop_cpu_blas_has_narrow_vectors(void) {
#ifdef __x86_64__
  static const char *const models[] = {"SkylakeX", "Cooperlake", "SapphireRapids", "Haswell",
                                       "Zen"};
  enum { WITH_AVX512 = 3, WITH_AVX2 = 5 };
  for (int i = 0; i < (__builtin_cpu_supports("avx512vl") ? WITH_AVX512 : WITH_AVX2); i++)
    if (strcasestr(description, models[i])) return false;
  return __builtin_cpu_supports("avx2");
#else
  return false;
#endif
}

void hop_cpu_describe_blas(hop_queue *queue, char *text, size_t size) {
  (void)queue;
  pthread_once(&search, load);
  snprintf(text, size, "%s", description);
}

/* ---- Calling ---- */

void hop_cpu_hold_blas(const hop_cblas *blas) {
  pthread_mutex_lock(&lock);
  if (!holders++) threads_before = blas->get_threads();
  if (holders == 1 && threads_before != 1) blas->set_threads(1);
  pthread_mutex_unlock(&lock);
}

void hop_cpu_release_blas(const hop_cblas *blas) {
  pthread_mutex_lock(&lock);
  if (!--holders && threads_before != 1) blas->set_threads(threads_before);
  pthread_mutex_unlock(&lock);
}

static int form_of(hop_matrix_steps steps) {
  return hop_is_transposed(steps) ? HOP_CBLAS_TRANSPOSED : HOP_CBLAS_AS_IT_IS;
}

void hop_cpu_call_blas(const hop_cblas *blas, const hop_product_layout *product, void *y,
                       const void *a, const void *b) {
  while (sem_wait(&free_buffers)) continue; /* a signal woke it */
#define MULTIPLY(function)                                                                         \
  blas->function(HOP_CBLAS_ROW_MAJOR, form_of(product->a), form_of(product->b),                    \
                 (int)product->rows, (int)product->columns, (int)product->terms, 1, a,             \
                 (int)hop_line_step(product->a), b, (int)hop_line_step(product->b), product->adds, \
                 y, (int)product->y.row)
  if (product->dtype == HOP_FLOAT32)
    MULTIPLY(multiply_floats);
  else
    MULTIPLY(multiply_doubles);
#undef MULTIPLY
  sem_post(&free_buffers);
}
