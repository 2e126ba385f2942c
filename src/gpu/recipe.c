#include "gpu/recipe.h"

#include "core/numeric.h"
#include "gpu/kernel_cache.h"

/* The first word of every kernel is the number of the launch's first block. */
enum { FIRST_BLOCK };

void hop_recipe_begin(hop_recipe *recipe, hop_gpu_queue *gpu, const hop_kernel *kernel,
                      bool is_wide) {
  recipe->gpu = gpu;
  recipe->kernel = kernel;
  recipe->is_wide = is_wide;
  recipe->part_count = recipe->pointer_count = recipe->constant_count = recipe->word_count = 0;
  recipe->line_count = 1; /* the first declares the arguments, once they are known */
  recipe->blocks = 0;
  hop_add_word(recipe, 0);
}

void hop_begin_part(hop_recipe *recipe) {
  HOP_PUT(recipe, "\nstruct Part%d {\n", recipe->part_count);
}

void hop_end_part(hop_recipe *recipe, int64_t blocks) {
  HOP_PUT(recipe, "};\n");
  recipe->first_block[recipe->part_count++] = recipe->blocks;
  recipe->blocks += blocks;
}

int hop_add_divisor(hop_recipe *recipe, int64_t divisor) {
  int shift = divisor == 1 ? 0 : 64 - __builtin_clzll(divisor - 1);
  uint64_t excess = ((uint64_t)1 << shift) - divisor;
  int slot = hop_add_word(recipe, divisor);
  hop_add_word(recipe, (int64_t)(recipe->is_wide ? ((unsigned __int128)excess << 64) / divisor + 1
                                                 : (excess << 32) / divisor + 1));
  hop_add_word(recipe, shift);
  return slot;
}

static void finish_source(hop_recipe *recipe) {
  HOP_PUT(recipe, "\nDEV void run_part(const Args &args, Index block) {\n");
  for (int part = recipe->part_count - 1; part > 0; part--) {
    int slot = hop_add_word(recipe, recipe->first_block[part]);
    HOP_PUT(recipe,
            "  if (block >= args.word[%d]) return run<Part%d>(args, block - args.word[%d]);\n",
            slot, part, slot);
  }
  HOP_PUT(recipe, "  run<Part0>(args, block);\n}\n");
  /* C++ has no empty arrays. */
  if (!recipe->pointer_count) hop_add_pointer(recipe, NULL);
  if (!recipe->constant_count) hop_add_bits(recipe, 0);
  int bits = recipe->is_wide ? 64 : 32;
  recipe->lines[0] = (hop_line){
      "typedef u%d Index;\n"
      "typedef i%d Offset;\n"
      "constexpr int THREADS = %d;\n"
      "struct Args {\n  char *pointer[%d];\n  u64 constant[%d];\n  Index word[%d];\n};\n",
      {bits, bits, HOP_THREADS, recipe->pointer_count, recipe->constant_count, recipe->word_count}};
}

static void pack_arguments(const hop_recipe *recipe, uint64_t *packed) {
  memcpy(packed, (const void *)recipe->pointers, recipe->pointer_count * sizeof(void *));
  packed += recipe->pointer_count;
  memcpy(packed, recipe->constants, recipe->constant_count * sizeof *packed);
  packed += recipe->constant_count;
  for (int i = 0; i < recipe->word_count; i++) {
    uint64_t word = recipe->words[i];
    if (recipe->is_wide)
      packed[i] = word;
    else
      packed[i / 2] = i % 2 ? packed[i / 2] | word << 32 : (uint32_t)word;
  }
}

hop_status hop_launch(hop_recipe *recipe) {
  hop_gpu_queue *gpu = recipe->gpu;
  finish_source(recipe);
  void *function;
  HOP_TRY(hop_gpu_activate(gpu));
  HOP_TRY(hop_find_kernel(recipe, &function));

  /* HIP refuses 2^32 threads. A thousand times what runs at once hides the cost of a launch. */
  int64_t most_blocks = hop_min(hop_gpu_capacity(gpu) * 1024, INT32_MAX) / HOP_THREADS;
  uint64_t packed[HOP_MAX_POINTERS + HOP_MAX_CONSTANTS + HOP_MAX_WORDS];
  for (int64_t first = 0; first < recipe->blocks; first += most_blocks) {
    recipe->words[FIRST_BLOCK] = first;
    pack_arguments(recipe, packed);
    int error =
        gpu->runtime->launch(function, hop_min(recipe->blocks - first, most_blocks), 1, 1,
                             HOP_THREADS, 1, 1, 0, gpu->queue.stream, (void *[]){packed}, NULL);
    HOP_TRY(hop_gpu_check(gpu, "launch a kernel", error));
    gpu->queue.context->launches++;
  }
  return HOP_OK;
}
