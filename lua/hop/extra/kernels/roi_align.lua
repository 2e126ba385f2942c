-- roi_align on a GPU. Positions are doubles, since a weight is the small difference of two.
local core = require "hop.core"
local hop = require "hop"

-- In the backward, a block has so many pixels, in so many channels.
local PIXELS, CHANNELS, FEW_CHANNELS = 128, 32, 4
local THREADS = 128 -- of a block in the forward

local HEADER = [[
  struct Range { Index first, end; };

  // Of `count` places `step` apart, those that may be from `low` to `high` past the first.
  DEV Range within(double low, double high, double step, Index count) {
    if (!(step > 0) || count <= 2) return {0, count};
    double per_pixel = 1 / step;
    return {(Index)fmin(fmax(floor(low * per_pixel), 0.0), (double)count),
            (Index)fmin(fmax(floor(high * per_pixel) + 2, 0.0), (double)count)};
  }

  // A sample reads this pixel and the next.
  struct Taps { Index pixel; double weights[2]; };

  // A box along one axis of an image.
  struct Side {
    double from, extent;
    Index length;
    double width, share, step; // of a bin, and the weight and the spacing of its samples
    Index count;

    DEV void divide(Index bins, Index ratio) {
      width = extent / bins;
      count = ratio > 0 ? ratio : width > 0 && width < 1 << 30 ? (Index)ceil(width) : 0;
      share = 1.0 / count, step = width * share;
    }
    DEV Range samples(Index bin, double low, double high) const {
      double first = from + width * bin + step / 2;
      return within(low - first, high - first, step, count);
    }
    DEV Taps taps(Index bin, Index sample) const {
      double at = from + width * bin + step * (sample + 0.5);
      if (!(sample < count && at >= -1 && at <= length)) return {};
      at = fmin(fmax(at, 0.0), length - 1.0);
      double pixel = floor(at);
      return {(Index)pixel, {(1 - (at - pixel)) * share, (at - pixel) * share}};
    }
    // The taps of a sample and the next. Of two on one pixel, the first takes both weights.
    template <class T>
    DEV void four_taps(Index bin, Index sample, Index *pixels, T *weights) const {
      Taps a = taps(bin, sample), b = taps(bin, sample + 1);
      if (b.pixel == a.pixel)
        a.weights[0] += b.weights[0], a.weights[1] += b.weights[1], b.weights[0] = b.weights[1] = 0;
      if (b.pixel == a.pixel + 1) a.weights[1] += b.weights[0], b.weights[0] = 0;
      UNROLLED (i, 2) {
        pixels[i] = a.pixel + i, weights[i] = a.weights[i];
        pixels[2 + i] = b.pixel + i, weights[2 + i] = b.weights[i];
      }
    }
    DEV double weight(Index bin, Index pixel) const {
      double sum = 0;
      for (Range near = samples(bin, pixel - 1, pixel + 1); near.first < near.end; near.first++) {
        Taps two = taps(bin, near.first);
        sum += two.pixel == pixel ? two.weights[0] : two.pixel + 1 == pixel ? two.weights[1] : 0;
      }
      return sum;
    }
  };
]]

local SIDE = [[
  auto side = [&](Index corner, Index length, Index bins) {
    double from = boxes[corner] * scale - (aligned ? 0.5 : 0);
    double extent = boxes[corner + 2] * scale - (aligned ? 0.5 : 0) - from;
    Side along{from, !aligned && extent < 1 ? 1 : extent, length};
    return along.divide(bins, ratio), along;
  };
]]

local LENGTHS = "divisor channels, divisor height, divisor width, divisor rows, divisor columns"

---@param declarations string with commas between
local function args(declarations)
  local list = {}
  for declaration in (declarations .. "," .. LENGTHS):gmatch "%a[^,]*" do
    list[#list + 1] = declaration
  end
  return list
end

local ON_BOXES = "in boxes, limit batch, float64 scale, bool aligned, index ratio"

-- A thread has a bin in DEPTH channels, which share its weights. It takes two by two samples at a
-- time, so that their reads overlap.
local pool = hop.kernel({
  name = "roi_align",
  args = args("in x, out y, divisor groups," .. ON_BOXES),
  header = HEADER,
  params = { DEPTH = 1 },
  launch = function(_, y, groups)
    return math.ceil(y:size(0) * groups * y:size(2) * y:size(3) / THREADS), THREADS
  end,
  source = SIDE
    .. [=[
    Index i = thread_index(), row = i / columns % rows, column = i % columns;
    Index box = i / columns / rows / groups, channel = i / columns / rows % groups * DEPTH;
    if (5 * box >= boxes.numel) return;
    Side down = side(5 * box + 2, height, rows), across = side(5 * box + 1, width, columns);
    Index area = height * width, plane = (batch.check(boxes[5 * box]) * channels + channel) * area;
    Range tall = down.samples(row, -1, height), wide = across.samples(column, -1, width);
    double sums[DEPTH] = {};
    for (Index r = tall.first; r < tall.end; r += 2) {
      Index lines[4], places[4];
      x_type by_line[4], by_place[4];
      down.four_taps(row, r, lines, by_line);
      for (Index c = wide.first; c < wide.end; c += 2) {
        across.four_taps(column, c, places, by_place);
        x_type parts[DEPTH] = {};
        UNROLLED (m, 4) UNROLLED (n, 4) {
          x_type weight = by_line[m] * by_place[n];
          Index at = plane + lines[m] * width + places[n];
          UNROLLED (k, DEPTH) parts[k] = fma(weight, x[weight == 0 ? -1 : at + k * area], parts[k]);
        }
        UNROLLED (k, DEPTH) sums[k] += parts[k];
      }
    }
    UNROLLED (k, DEPTH)
      if (channel + k < channels)
        y[((box * channels + channel + k) * rows + row) * columns + column] = sums[k];
  ]=],
})

-- A line is a row or a column of the image. For each box and line, this finds the span of bins that
-- read it, and its weight in each of them.
local weigh = hop.kernel({
  name = "roi_align_weights",
  args = args(ON_BOXES .. ", out int64 images, out int32 spans, out float64 weights"),
  header = HEADER,
  launch = function(_, _, _, _, _, _, spans)
    return math.ceil(spans:numel() / 2 / 64), 64
  end,
  source = SIDE .. [=[
    Index i = thread_index(), box = i / (height + width), line = i % (height + width);
    if (box >= images.numel) return;
    if (line == 0) images[box] = batch.check(boxes[5 * box]);
    bool is_row = line < height;
    Index pixel = is_row ? line : line - height, bins = is_row ? (Index)rows : (Index)columns;
    Side along = side(5 * box + 1 + is_row, is_row ? (Index)height : (Index)width, bins);
    Range near = within(pixel - 1 - along.from, pixel + 1 - along.from, along.width, bins);
    Lanes<Index, 2> span = {};
    for (Index bin = near.first; bin < near.end; bin++) {
      double weight = along.weight(bin, pixel);
      weights[bin * (spans.numel / 2) + i] = weight;
      if (weight != 0) span = {span[1] ? span[0] : bin, bin + 1};
    }
    spans.store(2 * i, span);
  ]=],
})

-- A thread has a pixel, and adds up the boxes in order, so it needs no float atomics.
-- Its block first marks those that reach its rows.
local spread = hop.kernel({
  name = "roi_align_backward",
  args = args "in dy, out dx, in images, in spans, in weights, divisor tiles, divisor groups",
  params = { PIXELS = PIXELS, CHANNELS = CHANNELS },
  launch = function(_, dx, _, _, _, tiles, groups)
    return dx:size(0) * groups * tiles, PIXELS
  end,
  source = [=[
    __shared__ unsigned marks[PIXELS / 32];
    Index block = blockIdx.x, area = height * width, lines = height + width;
    Index stride = spans.numel / 2;
    Index image = block / tiles / groups, channel = block / tiles % groups * CHANNELS;
    Index start = block % tiles * PIXELS, pixel = start + threadIdx.x;
    double sums[CHANNELS] = {};
    for (Index first = 0; first < images.numel; first += PIXELS) {
      Index mine = first + threadIdx.x;
      bool is_near = false;
      if (mine < images.numel && images[mine] == image)
        for (Index row = start / width; row < height && row * width < start + PIXELS; row++)
          is_near |= spans[2 * (mine * lines + row) + 1] > 0;
      __syncthreads();
      if (threadIdx.x < PIXELS / 32) marks[threadIdx.x] = 0;
      __syncthreads();
      if (is_near) atomicOr(&marks[threadIdx.x / 32], 1u << threadIdx.x % 32);
      __syncthreads();
      for (int word = 0; word < PIXELS / 32 && pixel < area; word++)
        for (unsigned left = marks[word]; left; left &= left - 1) {
          Index box = first + 32 * word + __popc(~left & (left - 1));
          Index row = box * lines + pixel / width, column = box * lines + height + pixel % width;
          auto tall = spans.load<2>(2 * row), wide = spans.load<2>(2 * column);
          for (Index c = wide[0]; c < (Index)wide[1]; c++)
            for (Index r = tall[0]; r < (Index)tall[1]; r++) {
              double weight = weights[r * stride + row] * weights[c * stride + column];
              Index at = ((box * channels + channel) * rows + r) * columns + c;
              dy_type terms[CHANNELS];
              UNROLLED (k, CHANNELS) terms[k] = dy[at + k * rows * columns];
              if (weight == 0) continue;
              UNROLLED (k, CHANNELS) sums[k] = fma(weight, (double)terms[k], sums[k]);
            }
        }
    }
    UNROLLED (k, CHANNELS)
      if (pixel < area && channel + k < channels)
        dx[(image * channels + channel + k) * area + pixel] = sums[k];
  ]=],
})

local function settings(o)
  return o.spatial_scale, not not o.aligned, math.max(o.sampling_ratio, 0)
end

local kernels = {}

---@param size integer[]
---@return hop.Tensor
function kernels.forward(x, boxes, size, o)
  local count, n, c, h, w = boxes:size(0), x:size(0), x:size(1), x:size(2), x:size(3)
  local rows, columns = size[1], size[2]
  local shape, scale, aligned, ratio = { count, c, rows, columns }, settings(o)
  local has_spare_threads = count * c * rows * columns
    >= 1024 * core.device_properties(x.device).multiprocessors
  local params = { DEPTH = has_spare_threads and c >= 3 and 4 or 1 }
  local groups = math.ceil(c / params.DEPTH)
  return pool(x, shape, groups, boxes, n, scale, aligned, ratio, c, h, w, rows, columns, params)
end

---@param shape integer[] x's
---@param size integer[]
---@return hop.Tensor
function kernels.backward(dy, shape, boxes, size, o)
  local count, c, h, w, rows, columns =
    boxes:size(0), shape[2], shape[3], shape[4], size[1], size[2]
  local scale, aligned, ratio = settings(o)
  local ends, each = { count, h + w, 2 }, { math.max(rows, columns), count, h + w }
  local images, spans, weights =
    weigh(boxes, shape[1], scale, aligned, ratio, { count }, ends, each, c, h, w, rows, columns)
  local params = { CHANNELS = c <= FEW_CHANNELS and FEW_CHANNELS or CHANNELS }
  local tiles, groups = math.ceil(h * w / PIXELS), math.ceil(c / params.CHANNELS)
  return spread(dy, shape, images, spans, weights, tiles, groups, c, h, w, rows, columns, params)
end

return kernels
