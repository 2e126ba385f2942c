/* Matrix products on the CPU. The result is cut into tiles by its shape alone, and one thread
 * computes each, so the number of threads changes no result.
 *
 * BLAS takes float32 and float64 where they lie. All else is packed into panels first, which go to
 * BLAS if they hold floats and there is one, and otherwise to hop's own loop. */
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
  bool packs;
  int64_t tile_rows, tile_columns, tiles_down, tiles_across;
} multiplication;

/* A part of one matrix of the product. */
typedef struct tile {
  hop_product_layout layout;
  char *y;
  const char *a, *b;
} tile;

/* ---- Tiles ---- */

static int64_t side_of(int64_t length, int64_t tiles) {
  return hop_divide_up(hop_divide_up(length, tiles), TILE_UNIT) * TILE_UNIT;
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
  job->tile_rows = side_of(p->rows, down);
  job->tile_columns = side_of(p->columns, across);
  job->tiles_down = hop_divide_up(p->rows, job->tile_rows);
  job->tiles_across = hop_divide_up(p->columns, job->tile_columns);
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
      job->data[HOP_PRODUCT_B] + (matrix * p->b.batch + column * p->b.column) * width};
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

/* ---- The routine ---- */

static void multiply_tiles(const void *given, int64_t first, int64_t end,
                           struct hop_workspace *workspace) {
  const multiplication *job = given;
  for (int64_t number = first; number < end; number++) {
    tile t = tile_at(job, number);
    if (job->packs)
      multiply_packed(job, t, workspace);
    else
      for (int64_t done = 0; take_terms(job, &t, &done, TERMS_IN_A_CALL);)
        hop_cpu_call_blas(job->blas, &t.layout, t.y, t.a, t.b);
  }
}

static hop_status find_blas(const hop_queue *queue, hop_dtype dtype, const hop_cblas **blas) {
  *blas = NULL;
  return hop_is_float(dtype) ? hop_cpu_find_blas(queue, blas) : HOP_OK;
}

static hop_status run(hop_queue *queue, void *state, char *const *data, char *workspace) {
  (void)workspace;
  const hop_product_layout *p = state;
  multiplication job = {(hop_cpu *)queue, .whole = p, .data = data};
  HOP_TRY(find_blas(queue, p->dtype, &job.blas));
  job.packs = !job.blas || p->dtype != hop_compute_type(p->dtype) ||
              hop_max(hop_max(hop_line_step(p->a), hop_line_step(p->b)), p->y.row) > INT_MAX;
  cut_into_tiles(&job);
  double results = (double)(p->batch * p->rows * p->columns);
  double bytes = results * ((double)p->terms / MULTIPLICATIONS_IN_A_BYTE + sizeof(float));

  queue->context->launches++;
  if (job.blas) hop_cpu_hold_blas(job.blas);
  hop_status status = hop_cpu_parallel(
      (hop_cpu *)queue, p->batch * job.tiles_down * job.tiles_across, bytes, multiply_tiles, &job);
  if (job.blas) hop_cpu_release_blas(job.blas);
  HOP_TRY(status);
  return hop_is_cancelled(queue->context) ? hop_cancelled(queue->context) : HOP_OK;
}

hop_status hop_cpu_multiply(hop_queue *queue, const hop_product *given) {
  hop_product product = *given;
  HOP_TRY(hop_spread_bias(&product));
  hop_product_layout layout = hop_product_layout_of(&product);
  const hop_cblas *blas;
  HOP_TRY(find_blas(queue, layout.dtype, &blas));
  return hop_run_product(&product, (hop_opaque){.source = blas ? "OpenBLAS" : "hop's tiles",
                                                .run = run,
                                                .state = &layout,
                                                .state_bytes = sizeof layout});
}
