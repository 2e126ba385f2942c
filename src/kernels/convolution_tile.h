// What the direct convolution and its weight's gradient share. A thread takes a tile of outputs and
// a block of taps at a time, and loads each element of x that they need once.

// As in core/convolution.h.
enum { IMAGE, GROUP, CHANNEL, DEPTH, HEIGHT, WIDTH, PART };
enum { WEIGHT_GROUP, WEIGHT_FILTER };

// One side of a tile. Its outputs lie a spacing apart, such that each reads the places of the one
// before, moved on by PERIOD taps. So place p serves output o with tap p - o * PERIOD.
template <int OUTPUT_COUNT, int TAP_COUNT, int PERIOD_TAPS> struct Side {
  static constexpr int OUTPUTS = OUTPUT_COUNT, TAPS = TAP_COUNT, PERIOD = PERIOD_TAPS;
  static constexpr int PLACES = (OUTPUTS - 1) * PERIOD + TAPS;

  // The tiles come in interleaved sets of `spacing`.
  template <class Spacing> static DEV Index first_output(const Args &args, Index tile) {
    Index within;
    Spacing::divide(args, tile, within);
    return (tile - within) * OUTPUTS + within;
  }
};

template <class P> struct Tile {
  typedef typename P::Rows Rows;
  typedef typename P::Columns Columns;
  typedef typename P::Dtype::Bits Bits;
  typedef decltype(P::Dtype::value(0)) Number;

  Index image, group, depth, row, column; // of its first output

  // Takes the last three from a number, and returns what is left of it.
  DEV Index locate(const Args &args, Index number) {
    number = P::TilesAcross::divide(args, number, column);
    number = P::TilesDown::divide(args, number, row);
    column = Columns::template first_output<typename P::ColumnSpacing>(args, column);
    row = Rows::template first_output<typename P::RowSpacing>(args, row);
    return P::Depths::divide(args, number, depth);
  }

  DEV bool has_row(const Args &args, int i) const {
    return row + i * P::spacing(args, HEIGHT) < P::y_length(args, HEIGHT);
  }
  DEV bool has_column(const Args &args, int j) const {
    return column + j * P::spacing(args, WIDTH) < P::y_length(args, WIDTH);
  }

  DEV Bits *output(const Args &args, Index filter, int i, int j) const {
    Index line = image * P::y_step(args, IMAGE) + group * P::y_step(args, GROUP) +
                 filter * P::y_step(args, CHANNEL) + depth * P::y_step(args, DEPTH) +
                 (row + i * P::spacing(args, HEIGHT)) * P::y_step(args, HEIGHT);
    Index step = P::IS_DENSE ? 1 : P::y_step(args, WIDTH);
    Offset gap = P::IS_DENSE ? 1 : step * P::spacing(args, WIDTH);
    return P::y(args) + (Offset)(line + column * step) + j * gap;
  }

  // Calls visit(output row, output column, tap row, tap column, element of x) for each such pair
  // of the block whose first tap is given.
  template <class Visit>
  DEV void meet_taps(const Args &args, Index channel, Index tap_depth, Index tap_row,
                     Index tap_column, Visit visit) const {
    auto place_of = [&](int axis, Index output, Index tap) {
      return P::start(args, axis) + output * P::stride(args, axis) + tap * P::dilation(args, axis);
    };
    Index plane = place_of(DEPTH, depth, tap_depth), left = place_of(WIDTH, column, tap_column);
    Index height = plane < P::x_length(args, DEPTH) ? P::x_length(args, HEIGHT) : 0;
    Index dilation = P::IS_DENSE ? 1 : P::dilation(args, WIDTH);
    Index step = P::IS_DENSE ? 1 : P::x_step(args, WIDTH);
    Index corner = image * P::x_step(args, IMAGE) + group * P::x_step(args, GROUP) +
                   channel * P::x_step(args, CHANNEL) + plane * P::x_step(args, DEPTH) +
                   left * step;

    UNROLLED (p, Rows::PLACES) {
      Index line = place_of(HEIGHT, row, tap_row + p);
      const Bits *first = P::x(args) + (Offset)(corner + line * P::x_step(args, HEIGHT));
      Number values[Columns::PLACES];
      UNROLLED (q, Columns::PLACES) {
        bool is_inside = (line < height) & (left + q * dilation < P::x_length(args, WIDTH));
        values[q] = P::Dtype::value(is_inside ? first[(Offset)(q * dilation * step)] : 0);
      }
      UNROLLED (i, Rows::OUTPUTS) {
        int k = p - i * Rows::PERIOD;
        if (k < 0 || k >= Rows::TAPS) continue;
        UNROLLED (l, Columns::TAPS) {
          if (!has_tap(args, tap_column + l)) continue;
          UNROLLED (j, Columns::OUTPUTS) visit(i, j, k, l, values[j * Columns::PERIOD + l]);
        }
      }
    }
  }

  // Only a RAGGED filter's last block of columns may be short.
  static DEV bool has_tap(const Args &args, Index tap_column) {
    return !P::RAGGED || tap_column < P::weight_length(args, WIDTH);
  }

  static DEV Offset weight_offset(const Args &args, const Index (&coordinates)[PART]) {
    Index offset = 0;
    UNROLLED (axis, PART) offset += coordinates[axis] * P::weight_step(args, axis);
    return offset;
  }
};
