-- fractional_max_pool on a GPU, over two axes.
local hop = require "hop"
local values = require "hop.values"

-- A block sums a band of so many elements of a plane in shared memory. A small plane is one band.
local BAND, SMALL_BAND, SMALL_THREADS = 4096, 512, 64

-- Gives the greatest element of a window, and its position.
local FIND = [[
  auto start = [](Index window, Index count, Index last, samples_type step, samples_type fraction) {
    fraction = fraction > 1 ? 1 : fraction > 0 ? fraction : 0;
    if (window == count - 1) return last;
    return (Index)((window + fraction) * step) - (Index)(fraction * step);
  };
  auto find = [&](Index plane, Index row, Index column, Index &best) {
    Index top = start(row, rows, height - TALL, down, samples[2 * plane + 1]);
    Index left = start(column, columns, width - WIDE, across, samples[2 * plane]);
    Index corner = best = (plane * height + top) * width + left;
    x_type most = x[corner];
    for (Index i = 0; i < TALL; i++)
      for (Index j = 0; j < WIDE; j++)
        if (x_type value = x[corner + i * width + j]; value > most || value != value)
          most = value, best = corner + i * width + j;
    return most;
  };
]]

local function on_windows(spec)
  local shared = "in x,in samples,index height,index width,divisor rows,divisor columns,"
  local args = {}
  for argument in (shared .. "float64 down,float64 across," .. spec.args):gmatch "[^,]+" do
    args[#args + 1] = argument
  end
  spec.args, spec.source, spec.params =
    args, FIND .. spec.source, { TALL = 1, WIDE = 1, BAND = BAND }
  return hop.kernel(spec)
end

local pool = on_windows({
  name = "fractional_max_pool",
  args = "out y",
  source = [[
    Index i = thread_index(), best;
    y[i] = find(i / columns / rows, i / columns % rows, i % columns, best);
  ]],
})

-- Windows that are a period apart share no element, so they can add to the band at once.
local spread = on_windows({
  name = "fractional_max_pool_backward",
  args = "in dy,out dx,index row_period,index column_period,divisor run",
  launch = function(x, ...)
    local band = select(-1, ...).BAND
    local blocks = x:size(0) * x:size(1) * math.ceil(x:size(2) * x:size(3) / band)
    return blocks, band == SMALL_BAND and SMALL_THREADS or nil
  end,
  source = [[
    __shared__ dx_type sums[BAND];
    Index area = height * width, bands = (area + BAND - 1) / BAND, plane = blockIdx.x / bands, best;
    Index first = blockIdx.x % bands * BAND, size = area - first < BAND ? area - first : BAND;
    for (Index i = threadIdx.x; i < size; i += blockDim.x) sums[i] = 0;
    // The rows of windows that may reach the band, and then those that do.
    float per_row = 1 / fmaxf(down, 1);
    Index low = fmaxf((first / width - TALL - 1) * per_row, 0);
    Index high = fminf(((first + size) / width + 3) * per_row + 1, (Index)rows);
    samples_type fraction = samples[2 * plane + 1];
    auto top_of = [&](Index row) { return start(row, rows, height - TALL, down, fraction); };
    while (bands > 1 && low < high && (top_of(low) + TALL) * width <= first) low++;
    while (bands > 1 && low < high && top_of(high - 1) * width >= first + size) high--;
    for (Index top = low; top < low + row_period; top++)
      for (Index left = 0; left < column_period; left++) {
        __syncthreads();
        for (Index i = threadIdx.x; top + i / run * row_period < high; i += blockDim.x) {
          Index row = top + i / run * row_period, column = left + i % run * column_period;
          if (column >= columns) continue;
          dy_type term = dy[(plane * rows + row) * columns + column];
          find(plane, row, column, best);
          if (Index at = best - plane * area - first; at >= 0 && at < size) sums[at] += term;
        }
      }
    __syncthreads();
    for (Index i = threadIdx.x; i < size; i += blockDim.x) dx[plane * area + first + i] = sums[i];
  ]],
})

---@param kernel function
---@param axes hop.FractionalAxis[]
local function launch(kernel, x, samples, axes, ...)
  local down, across, rest = axes[1], axes[2], { ... }
  local band = x:size(2) * x:size(3) <= SMALL_BAND and SMALL_BAND or BAND
  rest[#rest + 1] =
    { TALL = down.size, WIDE = across.size, BAND = kernel == spread and band or nil }
  return kernel(
    x,
    samples,
    x:size(2),
    x:size(3),
    down.count,
    across.count,
    down.step,
    across.step,
    values.unpack(rest)
  )
end

---The half allows for the rounding of the starts.
---@param axis hop.FractionalAxis
local function period(axis)
  return math.min(math.ceil((axis.size + 0.5) / math.max(axis.step, 1)), axis.count)
end

return {
  forward = function(x, samples, axes)
    return launch(pool, x, samples, axes, { x:size(0), x:size(1), axes[1].count, axes[2].count })
  end,
  backward = function(dy, x, samples, axes)
    local across = period(axes[2])
    local run = math.ceil(axes[2].count / across)
    return launch(spread, x, samples, axes, dy, x.shape, period(axes[1]), across, run)
  end,
}
