/* Describes a program's kernels: what each fuses, and its formula, term by term. */
#include <inttypes.h>
#include <string.h>

#include "core/numeric.h"
#include "core/scan.h"
#include "fuse/program.h"

typedef struct writer {
  FILE *stream;
  const hop_program *program;
  const hop_stage *stage;
  int value_of[HOP_MAX_TERMS];
} writer;

static void write_buffer(const writer *w, int number) {
  static const char *const kinds[] = {"temporary", "result", "argument", "captured"};
  const hop_program *program = w->program;
  hop_buffer_kind kind = program->buffers[number].kind;
  int result = 0;
  while (kind == HOP_RESULT && program->results[result].buffer != number) result++;
  fprintf(w->stream, "%s%d", kinds[kind], 1 + (kind == HOP_RESULT ? result : number));
}

static void write_form(const writer *w, const hop_linear *form) {
  bool is_first = true;
  for (int axis = 0; axis <= w->stage->space.rank; axis++) {
    bool is_base = axis == w->stage->space.rank;
    int64_t step = is_base ? form->base : form->step[axis];
    if (!step && !(is_base && is_first)) continue;
    fputs(step < 0 ? (is_first ? "-" : " - ") : is_first ? "" : " + ", w->stream);
    if (is_base || hop_abs(step) != 1)
      fprintf(w->stream, "%" PRId64 "%s", hop_abs(step), is_base ? "" : "*");
    if (!is_base) fprintf(w->stream, "i%d", axis);
    is_first = false;
  }
}

static void write_element(const writer *w, const hop_term *term) {
  write_buffer(w, term->buffer);
  fputc('[', w->stream);
  write_form(w, &term->form);
  if (term->kind == HOP_PIECE && hop_linked(w->stage, term, HOP_ITS_PICKS)) {
    fprintf(w->stream, " + %" PRId64 "*", term->number);
    write_element(w, hop_linked(w->stage, term, HOP_ITS_PICKS));
  }
  fputc(']', w->stream);
}

static void write_number(const writer *w, hop_dtype dtype, hop_number number) {
  if (hop_is_float(dtype))
    fprintf(w->stream, "%.9g", number.real);
  else
    fprintf(w->stream, "%" PRId64, number.integer);
}

static void write_read(const writer *w, const hop_term *read, const hop_term *piece) {
  if (piece && piece->buffer != HOP_NONE) {
    write_element(w, piece);
  } else {
    hop_number fill;
    hop_decode(read->dtype, &read->number, 1, 1, &fill);
    write_number(w, read->dtype, fill);
  }
  if (!piece || !hop_linked(w->stage, piece, HOP_ITS_BOUNDS)) return;
  const char *word = " if ";
  for (const hop_term *bound = piece; (bound = hop_linked(w->stage, bound, 0)); word = " and ") {
    fprintf(w->stream, "%s0 <= ", word);
    write_form(w, &bound->form);
    fprintf(w->stream, " < %" PRId64, bound->number);
  }
  fputs(" else ", w->stream);
  write_read(w, read, hop_linked(w->stage, piece, HOP_ITS_BELOW));
}

static void write_operand(const writer *w, const hop_term *term) {
  if (hop_is_dead_cast(w->stage, term))
    write_operand(w, hop_linked(w->stage, term, 0));
  else if (term->kind == HOP_CONSTANT)
    write_number(w, term->type, (hop_number){.integer = term->number});
  else if (term->kind == HOP_PICKS || term->kind == HOP_INITIAL)
    write_element(w, term);
  else
    fprintf(w->stream, "v%d", w->value_of[term - w->stage->terms]);
}

static const char *name_of(const hop_term *term) {
  static const char *const reducers[] = {"sum", "mean", "prod", "amax", "amin"};
  if (term->kind == HOP_FOLD) return reducers[term->number];
  if (term->kind < HOP_OPERATIONS) return hop_operations[term->kind].name;
  return term->kind == HOP_TIES ? "ties" : "place";
}

static void write_operation(const writer *w, const hop_term *term) {
  fprintf(w->stream, "%s%s(",
          term->kind == HOP_FOLD && hop_linked(w->stage, term, 1) ? "segment_" : "", name_of(term));
  for (int i = 0; i < HOP_LINKS && hop_linked(w->stage, term, i); i++) {
    fputs(i ? ", " : "", w->stream);
    write_operand(w, hop_linked(w->stage, term, i));
  }
  if (term->kind == HOP_CAST || term->kind == HOP_WRAP)
    fprintf(w->stream, ", %s", hop_dtype_name(term->dtype));
  fputc(')', w->stream);
}

static void write_scan(const writer *w, const hop_term *term) {
  static const char *const names[] = {"cumsum",       "cumprod",     "cummax",           "cummin",
                                      "logcumsumexp", "decayed_sum", "linear_recurrence"};
  hop_scan scan = hop_scan_of(term->number);
  fprintf(w->stream, "%s(", names[scan.scanner]);
  for (int i = 0; i <= hop_scans_pairs(scan.scanner); i++) {
    fputs(i ? ", " : "", w->stream);
    write_operand(w, hop_linked(w->stage, term, i));
  }
  fprintf(w->stream, "%s%s)", scan.is_reversed ? ", reverse" : "",
          scan.is_exclusive ? ", exclusive" : "");
}

static void write_formula(writer *w) {
  int values = 0;
  HOP_EACH_TERM(term, w->stage) {
    if (term->kind == HOP_CONSTANT || (term->kind >= HOP_BOUND && term->kind <= HOP_PIECE) ||
        hop_is_dead_cast(w->stage, term))
      continue;
    fputs("    ", w->stream);
    if (term->kind == HOP_STORE)
      write_element(w, term);
    else
      fprintf(w->stream, "v%d", w->value_of[term - w->stage->terms] = values++);
    fputs(hop_sums_rows(term) ? " += " : " = ", w->stream);
    switch (term->kind) {
    case HOP_STORE: write_operand(w, hop_linked(w->stage, term, 0)); break;
    case HOP_READ: write_read(w, term, hop_linked(w->stage, term, 0)); break;
    case HOP_COUNTER: write_form(w, &term->form); break;
    case HOP_RUNNING: write_scan(w, term); break;
    default: write_operation(w, term);
    }
    fputc('\n', w->stream);
  }
}

static bool shows_op(const hop_term *term) {
  return term->op && term->kind != HOP_READ && term->kind != HOP_PIECE;
}

static void write_ops(const writer *w) {
  const char *separator = "";
  HOP_EACH_TERM(term, w->stage) {
    bool is_new = shows_op(term);
    for (const hop_term *seen = w->stage->terms; seen < term && is_new; seen++)
      is_new = !shows_op(seen) || strcmp(seen->op, term->op) != 0;
    if (!is_new) continue;
    fprintf(w->stream, "%s%s", separator, term->op);
    separator = ", ";
  }
}

static void write_buffers(const writer *w, bool stored) {
  bool is_first = true;
  HOP_EACH_TERM(term, w->stage) {
    bool is_new = stored ? term->kind == HOP_STORE : hop_is_load(term);
    for (const hop_term *seen = w->stage->terms; seen < term && is_new; seen++)
      is_new =
          seen->buffer != term->buffer || (stored ? seen->kind != HOP_STORE : !hop_is_load(seen));
    if (!is_new) continue;
    fputs(!is_first ? ", " : stored ? "\n  writes " : "\n  reads ", w->stream);
    write_buffer(w, term->buffer);
    const hop_tensor *whole = &w->program->buffers[term->buffer].whole;
    fprintf(w->stream, " (%" PRId64 " %s)", whole->shape.length[0], hop_dtype_name(whole->dtype));
    is_first = false;
  }
}

void hop_explain_stage(hop_program *program, int number, FILE *stream) {
  static const char *const roles[] = {" (batch)", " (picked)", " (reduced)", ""};
  const hop_stage *stage = program->stages[number];
  writer w = {stream, program, stage, {0}};
  fprintf(stream, "%skernel %d: ", number ? "\n" : "", number + 1);
  if (stage->opaque) fprintf(stream, "%s, from %s", stage->opaque->name, stage->opaque->source);
  write_ops(&w);
  write_buffers(&w, false);
  write_buffers(&w, true);
  fputc('\n', stream);
  if (stage->opaque) return;
  for (int axis = 0; axis < stage->space.rank; axis++)
    fprintf(stream, "%si%d < %" PRId64 "%s", axis ? ", " : "  for ", axis,
            stage->space.length[axis], roles[stage->space.role[axis]]);
  fputs(stage->space.rank ? ":\n" : "  once:\n", stream);
  write_formula(&w);
}

void hop_explain_totals(const hop_program *program, FILE *stream) {
  int count = program->stage_count;
  fprintf(stream, "%s%d kernel%s", count ? "\n" : "", count, count == 1 ? "" : "s");
  if (program->launch_count > count) fprintf(stream, " in %d launches", program->launch_count);
  if (count) fprintf(stream, " on %s", hop_device_name(program->queue->device).text);
  fprintf(stream, ", %zu bytes of temporaries", program->arena_bytes);
}
