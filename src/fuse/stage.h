/* A stage is the work of one kernel, in a form that is easier to rewrite than a plan.
 *
 * It is a space and a list of terms. Every part of a plan is a term here, including its pieces,
 * bounds and stores. A term links only to earlier terms. No term is in the list twice, so when two
 * formulas are fused, whatever they have in common is computed once. */
#ifndef HOP_FUSE_STAGE_H
#define HOP_FUSE_STAGE_H

#include <stdalign.h>

#include "core/opaque.h"
#include "core/plan.h"

enum { HOP_NONE = -1, HOP_MAX_TERMS = 2 * HOP_MAX_NODES + 2 * HOP_MAX_FORMS };

/* A term's kind is a hop_operation, or one of these. Two operations use their links specially. A
 * read links to its top piece, and its number is the fill. The fold of a segmented sum has a second
 * link to its indices, and may have a third to its initial values. */
enum {
  HOP_BOUND = HOP_OPERATIONS, /* 0 <= form < number; links to the next bound */
  HOP_PICKS,                  /* a load of indices, which must be below its number */
  HOP_INITIAL,                /* a load of the values that a segmented sum starts from */
  HOP_PIECE,                  /* has the links below; its number is the stride of an index */
  HOP_TIES,                   /* the number of ties of the fold that it links to */
  HOP_PLACE,                  /* the least value of its form at that fold's extremes */
  HOP_STORE,
};
enum { HOP_ITS_BOUNDS, HOP_ITS_BELOW, HOP_ITS_PICKS, HOP_LINKS };

/* The affine part of a hop_form. */
typedef struct hop_linear {
  int64_t base, step[HOP_MAX_AXES];
} hop_linear;

typedef struct hop_term {
  int kind, link[HOP_LINKS];
  /* The buffer that it reads or writes, or that has its random key. A cast with a buffer rounds
   * only if the stage also stores to that buffer. */
  int buffer;
  hop_dtype type, dtype;
  int is_coarse;
  int64_t number;
  hop_linear form;
  const char *op; /* the op that it came from; ignored when terms are compared */
} hop_term;

typedef struct hop_space {
  int rank; /* no axis has a length of 1 */
  int64_t length[HOP_MAX_AXES];
  hop_role role[HOP_MAX_AXES];
} hop_space;

/* A hop_opaque with buffers for its tensors, and its own copy of the name and the state. */
typedef struct hop_kept_opaque {
  char name[64];
  const char *source;
  hop_opaque_run *run;
  size_t workspace_bytes;
  bool only_launches;
  int use_count;
  struct {
    int buffer;
    int64_t distance; /* in bytes, from the buffer's start to the first element */
  } uses[HOP_MAX_USES];
  alignas(max_align_t) char state[];
} hop_kept_opaque;

typedef struct hop_stage {
  hop_space space;
  hop_kept_opaque *opaque; /* if set, the terms only list the buffers that it touches */
  bool is_invalid;         /* for a draft: it met something that a stage cannot express */
  unsigned __int128 kinds; /* a bit for each kind of term that it has */
  int count;
  hop_term terms[];
} hop_stage;

_Static_assert(HOP_STORE < 128, "each kind of term has a bit");
static inline unsigned __int128 hop_kind_bit(int kind) { return (unsigned __int128)1 << kind; }

static inline bool hop_has_term(const hop_stage *stage, int kind) {
  return stage->kinds & hop_kind_bit(kind);
}

#define HOP_EACH_TERM(term, stage)                                                                 \
  for (const hop_term *(term) = (stage)->terms; (term) < (stage)->terms + (stage)->count; (term)++)

static inline hop_term hop_new_term(int kind, hop_dtype type, int a, int b, int c) {
  return (hop_term){.kind = kind, .link = {a, b, c}, .buffer = HOP_NONE, .type = type};
}

/* Returns NULL if there is no such link. */
static inline const hop_term *hop_linked(const hop_stage *stage, const hop_term *term, int link) {
  return term->link[link] == HOP_NONE ? NULL : &stage->terms[term->link[link]];
}

static inline void hop_relink(hop_term *term, const int *moved) {
  for (int i = 0; i < HOP_LINKS; i++)
    if (term->link[i] != HOP_NONE) term->link[i] = moved[term->link[i]];
}

/* Copies a term from another stage, whose earlier terms now have the positions in `moved`. */
static inline hop_term hop_relinked(const hop_term *term, const int *moved) {
  hop_term copy = *term;
  hop_relink(&copy, moved);
  return copy;
}

static inline bool hop_is_load(const hop_term *term) {
  return (term->kind == HOP_PIECE || term->kind == HOP_PICKS || term->kind == HOP_INITIAL) &&
         term->buffer != HOP_NONE;
}

/* The `number` of a store that sums along the axes on which its offset is constant. */
enum { HOP_SUMS_ROWS = 1 };
static inline bool hop_sums_rows(const hop_term *term) {
  return term->kind == HOP_STORE && term->number == HOP_SUMS_ROWS;
}

/* ---- stage.c. A function that gives a new stage returns NULL if memory has run out. ---- */

/* A draft is a stage that is being written, with room for the most terms. */
hop_stage *hop_new_draft(void);
/* Gives a stage that space, and no terms. */
void hop_clear_stage(hop_stage *stage, const hop_space *space);
hop_stage *hop_copy_stage(const hop_stage *stage);
void hop_free_stage(hop_stage *stage); /* with its opaque work; accepts NULL */
/* These return the term's position. If the draft has an equal term already, they reuse it. */
int hop_add_term(hop_stage *draft, const hop_term *term);
/* A term of another stage, as for hop_relinked. */
int hop_add_relinked(hop_stage *draft, const hop_term *term, const int *moved);
int hop_add_operation(hop_stage *draft, int kind, hop_dtype type, int a, int b);
int hop_add_choice(hop_stage *draft, hop_dtype type, int condition, int chosen, int otherwise);
int hop_add_integer(hop_stage *draft, int64_t value);
/* The value of another term's form. */
int hop_add_counter_of(hop_stage *draft, const hop_term *term);
/* Adds what a store and a load in `dtype` would make of `value`. Unless `exactly` is set, a 16-bit
 * float is left unrounded. */
int hop_add_as_stored(hop_stage *draft, int value, hop_dtype dtype, bool exactly);
/* Returns a new stage with only the terms that the draft's stores need. The draft must be valid. */
hop_stage *hop_finish_draft(const hop_stage *draft);

/* Splits an axis in two, of which the second has the length `inner`. Fails if the rank is too
 * great. */
bool hop_split_axis(hop_stage *stage, int axis, int64_t inner);
int hop_count_terms(const hop_stage *stage, int kind);
/* The first store into the buffer, or NULL. */
const hop_term *hop_find_store(const hop_stage *stage, int buffer);
/* Whether the term is a cast that was needed only for a store that has since been dropped. */
bool hop_is_dead_cast(const hop_stage *stage, const hop_term *term);
bool hop_loads(const hop_stage *stage, int buffer);
/* The number of points at which the formula is evaluated. */
int64_t hop_stage_points(const hop_stage *stage);
/* The number of points along the axes on which the address of a load or a store depends. */
int64_t hop_term_reach(const hop_stage *stage, const hop_term *term);
/* Whether a store writes each of a buffer's `length` elements. */
bool hop_fills(const hop_stage *stage, const hop_term *store, int64_t length);

/* ---- hazards.c ---- */

/* Whether the load is an unconditional read of exactly the element that `store` writes at that
 * point. */
bool hop_loads_where_stored(const hop_stage *stage, const hop_term *load, const hop_term *store);
/* Whether the stage might load an element that it has already overwritten, under that skeleton. */
bool hop_has_hazard(const hop_stage *stage, hop_skeleton skeleton);

#endif
