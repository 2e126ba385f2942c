/* Overruns a recipe's lines and arguments, which no call of the API is known to do. */
#include <string.h>

#include "../support/check.h"
#include "gpu/batch.h"

static hop_gpu_queue gpu = {
    .properties = {.multiprocessors = 1, .threads_per_multiprocessor = 256}};

/* Whether the recipe would be launched. It lies on the heap, where a sanitizer guards its end. */
static bool is_taken(int lines, int words, int pointers, bool is_wide) {
  hop_recipe *recipe = malloc(sizeof *recipe);
  hop_batch batch = {.only_loads = true}; /* which holds it back from a device */
  gpu.batch = &batch;
  hop_recipe_begin(recipe, &gpu, &(hop_kernel){0}, is_wide);
  hop_begin_part(recipe);
  for (int i = 0; i < lines; i++) HOP_PUT(recipe, "%d", i);
  for (int i = 0; i < words; i++) hop_share_words(recipe, hop_add_word(recipe, i));
  for (int i = 0; i < pointers; i++) hop_add_pointer(recipe, &gpu);
  hop_end_part(recipe, 1);
  hop_status status = hop_launch(recipe);
  if (status == HOP_OK) {
    CHECK(batch.count == 1);
    for (int i = 0; i < lines; i++) CHECK(recipe->lines[2 + i].values[0] == i);
    for (int i = 0; i < words; i++)
      CHECK(memcmp(recipe->arguments + i * recipe->word_bytes, &i, sizeof i) == 0);
  } else {
    CHECK(batch.count == 0 && strstr(hop_last_error(gpu.queue.context), "too intricate"));
  }
  hop_end_batch(&batch, HOP_ERROR_CANCELLED);
  free(recipe);
  return status == HOP_OK;
}

int main(void) {
  gpu.queue.context = hop_context_create();
  enum { OWN_LINES = 5, BYTES = HOP_MAX_ARGUMENT_BYTES };
  for (int excess = -2; excess < 3 * BYTES; excess += excess < 4 ? 1 : 509) {
    CHECK(is_taken(HOP_MAX_LINES - OWN_LINES + excess, 0, 0, false) == (excess <= 0));
    CHECK(is_taken(0, BYTES / 4 + excess, 0, false) == (excess <= 0));
    CHECK(is_taken(0, BYTES / 8 + excess, 0, true) == (excess <= 0));
    CHECK(is_taken(0, 1, BYTES / 8 - 1 + excess, false) == (excess <= 0));
  }
  hop_context_release(gpu.queue.context);
}
