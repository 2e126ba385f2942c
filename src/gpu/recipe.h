/* A recipe is the source of a kernel, with its arguments and its number of blocks.
 *
 * The source is a list of lines, each of which is a static format and a few integers. The lines are
 * the key into the kernel cache, so text is generated only for a new kernel, and never contains a
 * user's text. Lengths, strides and addresses go into the arguments, and the lines refer to their
 * slots.
 *
 * Every 64 bytes of arguments that a kernel reads delay its start. On an H100 that is up to 0.07
 * µs, and a small kernel takes 1.1 µs. So zeros and unit strides go into the lines instead.
 *
 * A kernel has one or more parts. Each is a struct that describes some work to the template's `run`
 * function, and has its own range of blocks. The first part should be the largest, since it gets
 * the first slots. Later parts get earlier blocks, so that their time is hidden behind it. */
#ifndef HOP_GPU_RECIPE_H
#define HOP_GPU_RECIPE_H

#include <stdalign.h>

#include "gpu/launch.h"

enum {
  HOP_THREADS = 256,   /* in a block, unless a rule says otherwise */
  HOP_RESIDENT = 1024, /* on a multiprocessor, likewise */
  HOP_MAX_PARTS = 4,
  HOP_MAX_LINES = 2048,
  HOP_SHARED_FORMS = 4,
};

/* A kernel template: its name, and the device source that it needs. */
typedef struct hop_kernel {
  const char *name;
  const char *files[16]; /* in src/kernels, after prelude.h */
  bool uses_waves;
} hop_kernel;

typedef struct hop_line {
  const char *format;
  int values[6];
} hop_line;

typedef struct hop_recipe {
  hop_gpu_queue *gpu;
  const hop_kernel *kernel;
  int threads;
  int resident;   /* the threads that must fit on a multiprocessor, which limits registers */
  int word_bytes; /* the size of an index: 4 or 8 */
  const char *checking_op; /* the op to blame, if the kernel checks indices */
  int part_count, line_count, argument_bytes;
  /* The forms written so far. One that repeats an earlier one shares its words. */
  int form_count;
  struct hop_written_form {
    int slot, words;
  } forms[HOP_SHARED_FORMS];
  int spare_word; /* a slot that alignment left empty, or 0 */
  int64_t blocks[HOP_MAX_PARTS];
  int first_block_slot[HOP_MAX_PARTS];
  int piece_slot; /* holds the first block's number, if the grid takes several launches */
  hop_slot_set addresses, random_keys;
  /* If these two overflow they wrap around, and hop_launch refuses the recipe. */
  alignas(uint64_t) char arguments[HOP_MAX_ARGUMENT_BYTES];
  hop_line lines[HOP_MAX_LINES];
} hop_recipe;

void hop_recipe_begin(hop_recipe *recipe, hop_gpu_queue *gpu, const hop_kernel *kernel,
                      bool is_wide);
void hop_begin_part(hop_recipe *recipe);
void hop_end_part(hop_recipe *recipe, int64_t blocks);
hop_status hop_launch(hop_recipe *recipe);
/* For a recipe that hop_launch has finished and held back. */
hop_status hop_launch_now(hop_recipe *recipe);

/* These add an argument, and return its slot. A word has the size of an index, and consecutive
 * words get consecutive slots. */
int hop_add_bits(hop_recipe *recipe, uint64_t bits);
int hop_add_word(hop_recipe *recipe, int64_t word);
int hop_add_lone_word(hop_recipe *recipe, int64_t word); /* may fill an alignment gap */
/* Also marks the slot in `set`, which is the recipe's `addresses` or `random_keys`. */
int hop_add_marked(hop_recipe *recipe, uint64_t bits, hop_slot_set *set);
static inline int hop_add_pointer(hop_recipe *recipe, const void *pointer) {
  return hop_add_marked(recipe, (uintptr_t)pointer, &recipe->addresses);
}
static inline int hop_next_word(const hop_recipe *recipe) {
  return recipe->argument_bytes / recipe->word_bytes;
}

/* Removes the words from `slot` on if an earlier form has the same ones. Returns the slot to
 * use. */
int hop_share_words(hop_recipe *recipe, int slot);

/* Returns how many words, from 0 to 3, kernels/site.h's Divisor needs for dividends below
 * `limit`. */
int hop_divisor_words(const hop_recipe *recipe, int64_t divisor, int64_t limit);
/* `words` may be more than it needs. */
int hop_add_divisor(hop_recipe *recipe, int64_t divisor, int words);

static inline void hop_put_line(hop_recipe *recipe, hop_line line) {
  recipe->lines[(unsigned)recipe->line_count++ % HOP_MAX_LINES] = line;
}

/* Appends source text. The format may have only %d and %c. */
#define HOP_PUT(recipe, ...) HOP_PUT_PADDED(recipe, __VA_ARGS__, 0)
#define HOP_PUT_PADDED(recipe, format, ...) hop_put_line(recipe, (hop_line){format, {__VA_ARGS__}})

/* These add a member to the current part. A constant is compiled into the kernel, so each value
 * makes another kernel. The others are passed as arguments. */
#define HOP_PUT_CONSTANT(recipe, name, value)                                                      \
  HOP_PUT(recipe, "  static constexpr int " name " = %d;\n", (int)(value))
#define HOP_PUT_WORD(recipe, name, value)                                                          \
  HOP_PUT(recipe, "  static DEV Index " name "(const Args &args) { return args.word[%d]; }\n",     \
          hop_add_lone_word(recipe, value))
#define HOP_PUT_DIVISOR(recipe, name, value, limit)                                                \
  HOP_PUT(recipe, "  typedef Divisor<%d, %d> " name ";\n",                                         \
          hop_add_divisor(recipe, value, hop_divisor_words(recipe, value, limit)),                 \
          hop_divisor_words(recipe, value, limit))
#define HOP_PUT_POINTER(recipe, type, name, value)                                                 \
  HOP_PUT(recipe,                                                                                  \
          "  static DEV auto " name "(const Args &args) { return (" type                           \
          " *)args.pointer[%d]; }\n",                                                              \
          hop_add_pointer(recipe, value))

#endif
