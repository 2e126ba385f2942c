/* A host lends its memory to hop, and takes it back. */
#include "support.h"

static int releases;

static hop_tensor *wrap(void *data, int rank, const int64_t *shape, const int64_t *strides,
                        unsigned flags) {
  hop_tensor *x;
  OK(hop_wrap(context, data, rank, shape, strides, HOP_FLOAT32, device, flags, count_release,
              &releases, &x));
  return x;
}

static float *element(const hop_tensor *memory, int index) {
  return (float *)hop_tensor_data(memory) + index;
}

static void shares_memory_until_the_last_view_goes(void) {
  hop_tensor *memory = counting(other, 8), *row, *y;
  hop_tensor *x = wrap(element(memory, 5), 2, LIST(2, 2), LIST(-4, 2), 0);
  CHECK(hop_tensor_data(x) == element(memory, 5) && bytes_in_use(context) == 0);
  CHECK(!hop_tensor_is_read_only(x));
  HOLDS(context, x, FLOATS(5, 7, 1, 3));
  OK(hop_select(context, x, 0, 1, &row));
  OK(negate(x, x, &y));
  RELEASE(x, y);
  CHECK(releases == 0);
  RELEASE(row);
  CHECK(releases == 1);
  HOLDS(other, memory, FLOATS(0, -1, 2, -3, 4, -5, 6, -7));
  RELEASE(memory);
}

static void calls_back_after_the_context_has_gone(void) {
  hop_tensor *memory = counting(other, 2), *x = wrap(element(memory, 0), 1, LIST(2), NULL, 0);
  OK(hop_fill(context, x, 3));
  hop_context_release(context);
  context = NULL;
  CHECK(releases == 0);
  RELEASE(x);
  CHECK(releases == 1);
  HOLDS(other, memory, FLOATS(3, 3));
  RELEASE(memory);
}

static void never_writes_what_is_read_only(void) {
  hop_tensor *memory = counting(other, 2), *source = counting(context, 2), *on_cpu, *view, *y;
  hop_tensor *x = wrap(element(memory, 0), 1, LIST(2), NULL, HOP_READ_ONLY);
  OK(hop_flip(context, x, 1, LIST(0), &view));
  OK(hop_convert(context, source, HOP_FLOAT32, HOP_CPU, &on_cpu));
  for (int i = 0; i < 2; i++) {
    hop_tensor *target = i ? view : x;
    CHECK(hop_tensor_is_read_only(target));
    REFUSED("neg: out is read-only", negate(source, target, &y));
    REFUSED("read-only", hop_write(context, target, FLOATS(7, 7)));
    REFUSED("read-only", hop_copy(context, target, source));
    REFUSED("read-only", hop_copy(context, target, on_cpu));
    REFUSED("read-only", hop_fill(context, target, 7));
    REFUSED("read-only", hop_fill_integer(context, target, 7));
    REFUSED("read-only", hop_fill_arange(context, target));
    REFUSED("read-only", hop_fill_rand(context, target));
    REFUSED("read-only", hop_fill_randn(context, target));
    REFUSED("read-only", hop_fill_randint(context, target, 7, 9));
  }
  OK(negate(view, NULL, &y));
  CHECK(!hop_tensor_is_read_only(y));
  RELEASE(x, view, y, source, on_cpu);
  HOLDS(other, memory, FLOATS(0, 1));
  RELEASE(memory);
}

static void revokes_after_queued_work(void) {
  hop_tensor *memory = counting(other, 2), *own = counting(context, 2), *view, *y;
  hop_tensor *x = wrap(element(memory, 0), 1, LIST(2), NULL, 0);
  hop_call *made_before;
  OK(hop_flip(context, x, 1, LIST(0), &view));
  OK(hop_call_create(context, "neg", &made_before));
  OK(hop_call_set_tensor(made_before, "x", x));
  OK(hop_fill(context, x, 3));
  REFUSED("only wrapped memory", hop_revoke(context, own));
  CHECK(hop_revoke(other, x) == HOP_ERROR_ARGUMENT && releases == 0);
  OK(hop_revoke(context, view));
  OK(hop_revoke(context, x));
  CHECK(releases == 1 && !hop_tensor_data(x) && !hop_tensor_data(view));
  HOLDS(other, memory, FLOATS(3, 3));

  REFUSED("neg: x has been freed", hop_call_run(made_before, 1, &y));
  REFUSED("freed", hop_call_gradient(made_before, 0, own, own, &y));
  REFUSED("freed", negate(view, NULL, &y));
  REFUSED("freed", negate(own, view, &y));
  REFUSED("freed", hop_read(context, view, FLOATS(0, 0)));
  REFUSED("freed", hop_write(context, x, FLOATS(0, 0)));
  REFUSED("freed", hop_copy(context, own, x));
  REFUSED("freed", hop_copy(context, x, own));
  REFUSED("freed", hop_fill(context, x, 0));
  REFUSED("freed", hop_reshape(context, view, 2, LIST(2, 1), &y));
  REFUSED("freed", hop_tensor_share(context, x, &y));
  hop_call_release(made_before);
  RELEASE(x, view, own, memory);
  CHECK(releases == 1);
}

static void sees_overlap_between_two_loans(void) {
  hop_tensor *own = counting(context, 5), *y;
  hop_tensor *low = wrap(element(own, 1), 1, LIST(2), NULL, 0);
  hop_tensor *again = wrap(element(own, 1), 1, LIST(2), NULL, 0);
  hop_tensor *middle = wrap(element(own, 2), 1, LIST(2), NULL, 0);
  hop_tensor *high = wrap(element(own, 3), 1, LIST(2), NULL, 0);
  hop_tensor *whole = wrap(element(own, 4), 1, LIST(5), LIST(-1), 0);
  REFUSED("out overlaps x", negate(low, middle, &y));
  REFUSED("out overlaps x", negate(own, whole, &y));
  OK(negate(low, again, &y));
  RELEASE(y);
  OK(negate(low, high, &y));
  OK(hop_copy(context, whole, own));
  HOLDS(context, own, FLOATS(2, 1, -2, -1, 0));
  RELEASE(y, low, again, middle, high, whole, own);
}

static int64_t draw(int64_t low, int64_t high) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return low + (int64_t)(state >> 33) % (high - low + 1);
}

/* Marks the elements of a view of rank 3, and tells whether all were marked before. */
static bool visit(bool *marks, int64_t at, const int64_t *shape, const int64_t *strides,
                  bool sets) {
  bool all = true;
  for (int64_t i = 0; i < shape[0] * shape[1] * shape[2]; i++) {
    int64_t place = at + i % shape[0] * strides[0] + i / shape[0] % shape[1] * strides[1] +
                    i / shape[0] / shape[1] * strides[2];
    all &= marks[place];
    marks[place] |= sets;
  }
  return all;
}

static void keeps_every_view_out_of_the_gaps(void) {
  enum { MIDDLE = 256 };
  static float memory[2 * MIDDLE];
  int accepted = 0, refused = 0;
  device = HOP_CPU;
  for (int loan = 0; loan < 400; loan++) {
    bool given[2 * MIDDLE] = {0};
    int64_t *lengths = LIST(draw(1, 4), draw(1, 3), draw(1, 4));
    int64_t *steps = LIST(draw(-2, 2), draw(-6, 6), draw(-14, 14));
    visit(given, MIDDLE, lengths, steps, true);
    hop_tensor *x = wrap(memory + MIDDLE, 3, lengths, steps, 0), *view;
    int64_t start = MIDDLE - hop_tensor_offset(x), end = start;
    while (given[end]) end++;
    bool is_dense = !memchr(given + end, true, sizeof given - end);
    for (int i = 0; i < 200; i++) {
      int64_t *shape = LIST(draw(1, 3), draw(1, 2), draw(1, 2)), offset = draw(-1, 20);
      int64_t *strides = LIST(draw(-3, 3), steps[1] * draw(-1, 1), steps[2] + draw(-1, 1));
      bool is_inside = visit(given, start + offset, shape, strides, false);
      if (hop_as_strided(context, x, 3, shape, strides, offset, &view) == HOP_OK) {
        CHECK(is_inside);
        accepted += !is_dense;
        RELEASE(view);
      } else {
        CHECK(!is_dense || !is_inside);
        refused += strstr(hop_last_error(context), "the elements that the host gave") != NULL;
      }
    }
    RELEASE(x);
  }
  CHECK(accepted > 1000 && refused > 1000);
}

static void refuses_a_bad_loan_and_keeps_nothing(void) {
  double memory[2];
  hop_tensor *x;
#define WRAP(data, rank, shape, strides, dtype, device, flags)                                     \
  hop_wrap(context, data, rank, shape, strides, dtype, device, flags, count_release, &releases, &x)
  REFUSED("data must be", WRAP(NULL, 0, NULL, NULL, HOP_UINT8, HOP_CPU, 0));
  REFUSED("aligned to 8 bytes", WRAP((float *)memory + 1, 0, NULL, NULL, HOP_INT64, HOP_CPU, 0));
  REFUSED("negative length", WRAP(memory, 1, LIST(-1), NULL, HOP_UINT8, HOP_CPU, 0));
  REFUSED("at most 16", WRAP(memory, 17, NULL, NULL, HOP_UINT8, HOP_CPU, 0));
  REFUSED("overflow", WRAP(memory, 1, LIST(3), LIST(INT64_MIN), HOP_UINT8, HOP_CPU, 0));
  REFUSED("99 is not a dtype", WRAP(memory, 0, NULL, NULL, 99, HOP_CPU, 0));
  REFUSED("flags must be", WRAP(memory, 0, NULL, NULL, HOP_UINT8, HOP_CPU, 2));
  FAILS(HOP_ERROR_DEVICE, "gpu:99 is missing", WRAP(memory, 0, NULL, NULL, HOP_UINT8, 99, 0));
  CHECK(releases == 0);
  OK(WRAP(NULL, 2, LIST(0, 3), NULL, HOP_FLOAT32, device, 0));
  OK(hop_fill(context, x, 1));
  RELEASE(x);
  CHECK(releases == 1);
}

int main(int argc, char **argv) {
  SCENARIO(shares_memory_until_the_last_view_goes);
  SCENARIO(calls_back_after_the_context_has_gone);
  SCENARIO(never_writes_what_is_read_only);
  SCENARIO(revokes_after_queued_work);
  SCENARIO(sees_overlap_between_two_loans);
  SCENARIO(keeps_every_view_out_of_the_gaps);
  SCENARIO(refuses_a_bad_loan_and_keeps_nothing);
  return 2;
}
