/* A recipe: the source of a kernel, its arguments and its blocks.
 *
 * The source is a list of lines, each a static format and a few integers. Those alone find a kernel
 * in the cache, so text is made only for a new one, and no user's text ever enters it. Lengths,
 * strides and addresses go into the arguments, whose slots the lines name.
 *
 * A kernel has one or more parts. Each is a struct that describes some work to the skeleton's
 * `run`, and has its own range of blocks. */
#ifndef HOP_GPU_RECIPE_H
#define HOP_GPU_RECIPE_H

#include "gpu/queue.h"

enum {
  HOP_THREADS = 256, /* in a block */
  HOP_MAX_PARTS = 4,
  HOP_MAX_LINES = 1024,
  HOP_MAX_POINTERS = 48,
  HOP_MAX_CONSTANTS = 48,
  HOP_MAX_WORDS = 768,
};

/* A skeleton's device source. */
typedef struct hop_kernel {
  const char *name;
  const char *files[9]; /* in src/kernels, after prelude.h */
  bool uses_waves;
} hop_kernel;

typedef struct hop_line {
  const char *format;
  int values[6];
} hop_line;

typedef struct hop_recipe {
  hop_gpu_queue *gpu;
  const hop_kernel *kernel;
  bool is_wide; /* whether indices and words have 64 bits, or 32 */
  int part_count, line_count, pointer_count, constant_count, word_count;
  int64_t blocks, first_block[HOP_MAX_PARTS];
  void *pointers[HOP_MAX_POINTERS];
  uint64_t constants[HOP_MAX_CONSTANTS], words[HOP_MAX_WORDS];
  hop_line lines[HOP_MAX_LINES];
} hop_recipe;

void hop_recipe_begin(hop_recipe *recipe, hop_gpu_queue *gpu, const hop_kernel *kernel,
                      bool is_wide);
void hop_begin_part(hop_recipe *recipe);
void hop_end_part(hop_recipe *recipe, int64_t blocks);
hop_status hop_launch(hop_recipe *recipe);

/* These return the argument's slot. */
static inline int hop_add_pointer(hop_recipe *recipe, void *pointer) {
  recipe->pointers[recipe->pointer_count] = pointer;
  return recipe->pointer_count++;
}
static inline int hop_add_bits(hop_recipe *recipe, uint64_t bits) {
  recipe->constants[recipe->constant_count] = bits;
  return recipe->constant_count++;
}
static inline int hop_add_word(hop_recipe *recipe, int64_t word) {
  recipe->words[recipe->word_count] = (uint64_t)word;
  return recipe->word_count++;
}
/* The three words of kernels/site.h's Divisor. */
int hop_add_divisor(hop_recipe *recipe, int64_t divisor);

static inline void hop_put_line(hop_recipe *recipe, hop_line line) {
  recipe->lines[recipe->line_count++] = line;
}

/* Takes a format with %d alone, and its values. */
#define HOP_PUT(recipe, ...) HOP_PUT_PADDED(recipe, __VA_ARGS__, 0)
#define HOP_PUT_PADDED(recipe, format, ...) hop_put_line(recipe, (hop_line){format, {__VA_ARGS__}})

/* These give the part a member: a constant, which selects a kernel, or one that is an argument. */
#define HOP_PUT_CONSTANT(recipe, name, value)                                                      \
  HOP_PUT(recipe, "  static constexpr int " name " = %d;\n", (int)(value))
#define HOP_PUT_WORD(recipe, name, value)                                                          \
  HOP_PUT(recipe, "  static DEV Index " name "(const Args &args) { return args.word[%d]; }\n",     \
          hop_add_word(recipe, value))
#define HOP_PUT_DIVISOR(recipe, name, value)                                                       \
  HOP_PUT(recipe, "  typedef Divisor<%d> " name ";\n", hop_add_divisor(recipe, value))
#define HOP_PUT_POINTER(recipe, type, name, value)                                                 \
  HOP_PUT(recipe,                                                                                  \
          "  static DEV auto " name "(const Args &args) { return (" type                           \
          " *)args.pointer[%d]; }\n",                                                              \
          hop_add_pointer(recipe, value))

#endif
