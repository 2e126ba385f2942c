/* The launch rule for kernels/marks.h. */
#include "core/marks.h"

#include "gpu/recipe.h"
#include "gpu/routines.h"

static const hop_kernel kernel = {
    "hop_marks", {"numeric.h", "element.h", "totals.h", "wave.h", "marks.h"}, true};

_Static_assert(HOP_MARKS_IN_A_CHUNK == 16 * HOP_THREADS, "a thread loads 16 marks at once");

static hop_status launch(hop_queue *queue, void *state, char *const *data, char *workspace) {
  (void)workspace;
  hop_recipe recipe;
  hop_recipe_begin(&recipe, (hop_gpu_queue *)queue, &kernel, true);
  hop_begin_part(&recipe);
  HOP_PUT_POINTER(&recipe, "Marks", "marks", data[HOP_MARKS]);
  HOP_PUT_POINTER(&recipe, "i64", "ends", data[HOP_MARK_ENDS]);
  HOP_PUT_POINTER(&recipe, "i64", "positions", data[HOP_MARK_POSITIONS]);
  hop_end_part(&recipe, *(const int64_t *)state);
  return hop_launch(&recipe);
}

hop_status hop_gpu_list_marks(hop_queue *queue, const hop_marks *request) {
  return hop_run_marks(queue, request, launch);
}
