/* Matrix products on the CPU. The result is cut into tiles, and one thread computes each.
 *
 * BLAS takes float32 and float64 where they lie. Its sums depend on the tiles, so those follow from
 * the shape alone. Most float32 products go to hop's fused loop instead, whose sums do not, so its
 * tiles can suit the threads. All else is packed into panels first, which go to BLAS if they hold
 * floats and there is one, and otherwise to a plain loop. */
#include <limits.h>

#include "cpu/blas.h"
#include "cpu/panels.h"
#include "cpu/products.h"

enum {
  TILE_UNIT = 32,      /* which the sides of tiles are multiples of */
  LONGEST_SIDE = 1024, /* with the next, so that a call of BLAS takes a twentieth of a second */
  TERMS_IN_A_CALL = 1536,
  PANEL_TERMS = 128,
  PANEL_SIDE_BYTES = 1024,
  PANEL_BYTES = PANEL_TERMS * PANEL_SIDE_BYTES,
  MULTIPLICATIONS_IN_A_BYTE = 4, /* that is, in the time that it takes to move one */
};

_Static_assert(2 * PANEL_BYTES <= sizeof((struct hop_workspace *)0)->converted[1] &&
                   PANEL_SIDE_BYTES * PANEL_SIDE_BYTES / sizeof(float) <=
                       sizeof((struct hop_workspace *)0)->totals,
               "the panels fit in a workspace");

typedef struct multiplication {
  const hop_cpu *cpu;
  const hop_cblas *blas;
  const hop_product_layout *whole;
  char *const *data;
  bool packs, is_fused, has_bias;
  int64_t tile_rows, tile_columns, tiles_down, tiles_across;
} multiplication;

/* A part of one matrix of the product. */
typedef struct tile {
  hop_product_layout layout;
  char *y;
  const char *a, *b;
  const float *bias;
} tile;

/* ---- Tiles ---- */

static int64_t side_of(int64_t length, int64_t tiles, int64_t unit) {
  return hop_divide_up(hop_divide_up(length, tiles), unit) * unit;
}

static void set_tiles(multiplication *job, int64_t rows, int64_t columns) {
  job->tile_rows = rows;
  job->tile_columns = columns;
  job->tiles_down = hop_divide_up(job->whole->rows, rows);
  job->tiles_across = hop_divide_up(job->whole->columns, columns);
}

/* Each tile packs its factors anew, which costs a small one more. So tiles get small only for the
 * sake of the first few threads. */
static bool is_worth_halving(int64_t side, int64_t tiles) {
  return side >= (tiles < 4 ? 128 : tiles < 16 ? 256 : tiles < 64 ? 768 : LONGEST_SIDE);
}

static void cut_into_tiles(multiplication *job) {
  const hop_product_layout *p = job->whole;
  int64_t width = (int64_t)hop_dtype_size(hop_compute_type(p->dtype));
  int64_t longest = job->packs ? PANEL_SIDE_BYTES / width : LONGEST_SIDE;
  int64_t down = hop_divide_up(p->rows, longest), across = hop_divide_up(p->columns, longest);
  for (;;) {
    int64_t rows = p->rows / down, columns = p->columns / across;
    if (!is_worth_halving(hop_max(rows, columns), p->batch * down * across)) break;
    *(rows >= columns ? &down : &across) *= 2;
  }
  set_tiles(job, side_of(p->rows, down, TILE_UNIT), side_of(p->columns, across, TILE_UNIT));
}

static tile tile_at(const multiplication *job, int64_t number) {
  const hop_product_layout *p = job->whole;
  int64_t column = number % job->tiles_across * job->tile_columns;
  int64_t row = number / job->tiles_across % job->tiles_down * job->tile_rows;
  int64_t matrix = number / job->tiles_across / job->tiles_down;
  int64_t width = (int64_t)hop_dtype_size(p->dtype);
  int64_t result_width = (int64_t)hop_dtype_size(p->result_dtype);
  tile t = {
      *p, job->data[HOP_PRODUCT_Y] + (matrix * p->y.batch + row * p->y.row + column) * result_width,
      job->data[HOP_PRODUCT_A] + (matrix * p->a.batch + row * p->a.row) * width,
      job->data[HOP_PRODUCT_B] + (matrix * p->b.batch + column * p->b.column) * width,
      job->has_bias ? (const float *)job->data[HOP_PRODUCT_BIAS] + column : NULL};
  t.layout.rows = hop_min(job->tile_rows, p->rows - row);
  t.layout.columns = hop_min(job->tile_columns, p->columns - column);
  return t;
}

/* Moves a tile on to its next `most` terms. False if there are none, or it is cancelled. */
static bool take_terms(const multiplication *job, tile *t, int64_t *done, int64_t most) {
  hop_product_layout *p = &t->layout;
  if (*done == job->whole->terms || hop_is_cancelled(job->cpu->queue.context)) return false;
  if (*done) {
    int64_t bytes = p->terms * (int64_t)hop_dtype_size(p->dtype);
    t->a += bytes * p->a.column;
    t->b += bytes * p->b.row;
    p->adds = true;
  }
  p->terms = hop_min(most, job->whole->terms - *done);
  *done += p->terms;
  return true;
}

/* ---- Panels ---- */

static hop_move matrix_move(int64_t rows, int64_t columns, hop_matrix_steps to,
                            hop_matrix_steps from) {
  return (hop_move){2, {{columns, to.column, from.column, NULL}, {rows, to.row, from.row, NULL}}};
}

/* Keeps the order of the elements, so that they move quickly. Returns their steps in the panel. */
static hop_matrix_steps load_matrix(hop_packer packer, void *panel, const char *from, int64_t rows,
                                    int64_t columns, hop_matrix_steps steps) {
  hop_matrix_steps packed = hop_is_transposed(steps) && rows > 1
                                ? (hop_matrix_steps){0, 1, rows}
                                : (hop_matrix_steps){0, columns, 1};
  hop_load_panel(packer, panel, rows * columns, from, matrix_move(rows, columns, packed, steps));
  return packed;
}

static void multiply_packed(const multiplication *job, tile t, struct hop_workspace *workspace) {
  const hop_product_layout *p = &t.layout;
  const hop_loops *loops = job->cpu->loops;
  hop_packer factors = {loops, p->dtype, workspace->converted[0]};
  hop_packer results = {loops, p->result_dtype, workspace->converted[0]};
  char *a = (char *)workspace->converted[1], *b = a + PANEL_BYTES;
  void *totals = workspace->totals;

  hop_product_layout panels = *p;
  panels.dtype = hop_compute_type(p->dtype);
  panels.adds = true;
  int64_t width = (int64_t)hop_dtype_size(panels.dtype);
  int64_t pitch = hop_weighed_columns(p->columns, width), count = p->rows * pitch;
  panels.y = panels.b = (hop_matrix_steps){0, pitch, 1};
  hop_move of_totals = matrix_move(p->rows, p->columns, panels.y, p->y);
  memset(totals, 0, count * width);
  if (p->adds) hop_load_panel(results, totals, count, t.y, of_totals);

  int64_t offsets[PANEL_TERMS];
  for (int64_t term = 0; term < PANEL_TERMS; term++) offsets[term] = term * pitch;
  for (int64_t done = 0; take_terms(job, &t, &done, PANEL_TERMS);) {
    panels.terms = p->terms;
    panels.a = load_matrix(factors, a, t.a, p->rows, p->terms, p->a);
    if (job->blas) {
      panels.b = load_matrix(factors, b, t.b, p->terms, p->columns, p->b);
      hop_cpu_call_blas(job->blas, &panels, totals, a, b);
      continue;
    }
    /* What lies past the last column is computed with, and a subnormal number there would be slow.
     */
    if (pitch > p->columns) memset(hop_packing_place(factors, b), 0, p->terms * pitch * width);
    hop_load_panel(factors, b, p->terms * pitch, t.b,
                   matrix_move(p->terms, p->columns, panels.b, p->b));
    loops->weigh[panels.dtype](&(hop_weighing){totals, a, b, offsets, p->rows, p->terms, p->columns,
                                               pitch, panels.a.row, panels.a.column});
  }
  hop_store_panel(results, totals, count, t.y, of_totals);
}

/* ---- The fused loop ---- */

enum { FUSED_TERMS = 256, FUSED_COLUMNS = 256, TURNED_ROWS = 16 * HOP_MATMUL_ROWS };

typedef struct fused_panels {
  _Alignas(HOP_CACHE_LINE) float b[FUSED_TERMS * FUSED_COLUMNS];
  float a[FUSED_TERMS * TURNED_ROWS];
} fused_panels;
_Static_assert(sizeof(fused_panels) <= HOP_KEPT_BYTES, "they fit in a workspace");

/* Takes the tiles with which the last thread ends soonest, if it starts a little late. Packing b
 * costs as much as some more rows, and fetching a as some more columns. */
static void cut_for_threads(multiplication *job, int64_t threads) {
  enum { MORE_ROWS = 24, MORE_COLUMNS = 8, NARROWEST = 64 };
  const hop_product_layout *p = job->whole;
  int64_t fewest = hop_divide_up(p->rows, LONGEST_SIDE), best_rows = 0, best_columns = 0;
  double least = INFINITY;
  for (int64_t most = FUSED_COLUMNS; most >= NARROWEST; most -= NARROWEST) {
    int64_t across = hop_divide_up(p->columns, most);
    int64_t columns = side_of(p->columns, across, job->cpu->loops->matmul_strip);
    for (int64_t down = fewest; down < fewest + threads; down++) {
      int64_t rows = side_of(p->rows, down, HOP_MATMUL_ROWS);
      double turns =
          (double)hop_divide_up(p->batch * down * across, threads) + (threads > 1 ? 0.125 : 0);
      double cost = turns * (double)((rows + MORE_ROWS) * (columns + MORE_COLUMNS));
      if (cost < least) least = cost, best_rows = rows, best_columns = columns;
    }
  }
  set_tiles(job, best_rows, best_columns);
}

static void pack_part(const hop_loops *loops, float *panel, const tile *t, int64_t column,
                      int64_t term, int64_t most_terms) {
  const hop_product_layout *p = &t->layout;
  const int64_t strip = loops->matmul_strip;
  loops->move[sizeof(float)](
      (char *)(panel + column * p->terms + term * strip),
      (const char *)((const float *)t->b + term * p->b.row + column * p->b.column),
      &(hop_sweep){hop_min(most_terms, p->terms - term), strip, p->b.row, NULL},
      &(hop_sweep){hop_min(strip, p->columns - column), 1, p->b.column, NULL});
}

/* It follows b through memory, in parts that stay in the nearest cache. */
static void pack_strips(const hop_loops *loops, float *panel, const tile *t) {
  enum { ROWS_AT_ONCE = 16, TURNED_AT_ONCE = 4096 };
  const hop_product_layout *p = &t->layout;
  const int64_t strip = loops->matmul_strip;
  if (p->columns % strip)
    memset(panel + p->columns / strip * strip * p->terms, 0, strip * p->terms * sizeof(float));
  if (hop_is_transposed(p->b)) {
    for (int64_t column = 0; column < p->columns; column += strip)
      for (int64_t term = 0; term < p->terms; term += TURNED_AT_ONCE / strip)
        pack_part(loops, panel, t, column, term, TURNED_AT_ONCE / strip);
  } else {
    for (int64_t term = 0; term < p->terms; term += ROWS_AT_ONCE)
      for (int64_t column = 0; column < p->columns; column += strip)
        pack_part(loops, panel, t, column, term, ROWS_AT_ONCE);
  }
}

static void multiply_fused(const multiplication *job, tile t, struct hop_workspace *workspace) {
  const hop_product_layout *p = &t.layout;
  const hop_loops *loops = job->cpu->loops;
  fused_panels *panels = (void *)workspace->kept;
  const bool is_turned = hop_is_transposed(p->a);
  const int64_t terms = job->whole->terms, most_rows = is_turned ? TURNED_ROWS : p->rows;
  for (int64_t done = 0;
       take_terms(job, &t, &done, side_of(terms, hop_divide_up(terms, FUSED_TERMS), 8));) {
    pack_strips(loops, panels->b, &t);
    for (int64_t row = 0; row < p->rows; row += most_rows) {
      float *y = (float *)t.y + row * p->y.row;
      hop_matmul_block block = {y,
                                (const float *)t.a + row * p->a.row,
                                panels->b,
                                p->adds ? y : t.bias,
                                hop_min(most_rows, p->rows - row),
                                p->columns,
                                p->terms,
                                p->y.row,
                                p->adds ? p->y.row : 0,
                                p->a.row,
                                1};
      if (is_turned) { /* each term would have a page of its own */
        loops->move[sizeof(float)]((char *)panels->a, (const char *)block.a,
                                   &(hop_sweep){p->terms, TURNED_ROWS, p->a.column, NULL},
                                   &(hop_sweep){block.rows, 1, p->a.row, NULL});
        block.a = panels->a;
        block.a_row_step = 1;
        block.a_term_step = TURNED_ROWS;
      }
      loops->matmul(&block);
    }
  }
}

/* ---- The routine ---- */

static void multiply_tiles(const void *given, int64_t first, int64_t end,
                           struct hop_workspace *workspace) {
  const multiplication *job = given;
  for (int64_t number = first; number < end; number++) {
    tile t = tile_at(job, number);
    if (job->is_fused)
      multiply_fused(job, t, workspace);
    else if (job->packs)
      multiply_packed(job, t, workspace);
    else
      for (int64_t done = 0; take_terms(job, &t, &done, TERMS_IN_A_CALL);)
        hop_cpu_call_blas(job->blas, &t.layout, t.y, t.a, t.b);
  }
}

/* Opaque work keeps this. */
typedef struct choice {
  hop_product_layout layout;
  const hop_cblas *blas;
  bool is_fused, has_bias;
} choice;

static hop_status run(hop_queue *queue, void *state, char *const *data, char *workspace) {
  (void)workspace;
  const choice *chosen = state;
  const hop_product_layout *p = &chosen->layout;
  hop_cpu *cpu = (hop_cpu *)queue;
  multiplication job = {
      cpu, chosen->blas, p, data, .is_fused = chosen->is_fused, .has_bias = chosen->has_bias};
  job.packs = !job.blas || p->dtype != hop_compute_type(p->dtype) ||
              hop_max(hop_max(hop_line_step(p->a), hop_line_step(p->b)), p->y.row) > INT_MAX;
  double results = (double)(p->batch * p->rows * p->columns);
  double bytes = results * ((double)p->terms / MULTIPLICATIONS_IN_A_BYTE + sizeof(float));
  if (job.is_fused)
    cut_for_threads(&job, hop_cpu_threads_for(cpu, INT_MAX, bytes));
  else
    cut_into_tiles(&job);

  queue->context->launches++;
  if (job.blas) hop_cpu_hold_blas(job.blas);
  hop_status status = hop_cpu_parallel(cpu, p->batch * job.tiles_down * job.tiles_across, bytes,
                                       multiply_tiles, &job);
  if (job.blas) hop_cpu_release_blas(job.blas);
  HOP_TRY(status);
  return hop_is_cancelled(queue->context) ? hop_cancelled(queue->context) : HOP_OK;
}

/* BLAS needs a large product for its fixed tiles to be both large and many. It also packs more
 * quickly, which shows where a few rows meet a large matrix. */
static bool suits_blas(const hop_product_layout *p) {
  enum { LARGE = 1 << 22, FEW_ROWS = 32 };
  return (p->rows * p->columns >= LARGE && p->terms >= FUSED_TERMS) ||
         (p->rows < FEW_ROWS && p->terms * p->columns >= LARGE / 4);
}

/* HOP_BLAS=off rules out the fused loop too, so that all processors then give the same bits. */
static hop_status choose(const hop_cpu *cpu, choice *chosen) {
  const hop_product_layout *p = &chosen->layout;
  if (!hop_is_float(p->dtype)) return HOP_OK;
  bool can_fuse;
  HOP_TRY(hop_may_use_blas(&cpu->queue, &can_fuse));
  can_fuse &= p->dtype == HOP_FLOAT32 && cpu->loops->matmul;
  if (!can_fuse || suits_blas(p)) HOP_TRY(hop_cpu_find_blas(&cpu->queue, &chosen->blas));
  if (can_fuse && chosen->blas && hop_cpu_blas_has_narrow_vectors()) chosen->blas = NULL;
  chosen->is_fused = can_fuse && !chosen->blas;
  return HOP_OK;
}

hop_status hop_cpu_multiply(hop_queue *queue, const hop_product *given) {
  hop_product product = *given;
  choice chosen = {.layout = hop_product_layout_of(&product)};
  HOP_TRY(choose((hop_cpu *)queue, &chosen));
  if (!chosen.is_fused) HOP_TRY(hop_spread_bias(&product));
  chosen.layout.adds = product.adds;
  chosen.has_bias = product.bias != NULL;
  return hop_run_product(&product, (hop_opaque){.source = chosen.blas ? "OpenBLAS" : "hop's tiles",
                                                .run = run,
                                                .state = &chosen,
                                                .state_bytes = sizeof chosen});
}
