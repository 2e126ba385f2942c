-- pdist on a GPU.
local core = require "hop.core"
local hop = require "hop"
local values = require "hop.values"

local WAVES, THREADS = 4, 256
local FEW_ROWS = 48 -- below which a wave for each pair does not fill the device
local MANY_ROWS = 256 -- from which tiles still fill the device

local HEADER = [[
  // The place in the result of two rows, of which `row` is the first.
  DEV Index pair_of(Index row, Index other, Index count) {
    return row * count + other - (row + 1) * (row + 2) / 2;
  }
]]

-- A wave, or with BY_BLOCK a block, sums the pairs between two runs of TILE rows.
local distances = hop.kernel({
  name = "pdist",
  header = HEADER,
  args = { "in x", "out y", "index count", "index length", "divisor tiles" },
  params = { P = 2, TILE = 1, BY_BLOCK = false, THREADS = THREADS },
  launch = function(x, _, _, _, tiles, params)
    local wave = core.device_properties(x.device).wave_size
    if params.BY_BLOCK then
      return tiles * tiles, THREADS
    end
    return math.ceil(tiles * tiles / WAVES), WAVES * wave
  end,
  source = [[
    constexpr int TEAM = BY_BLOCK ? THREADS : WAVE;
    Index tile = thread_index() / TEAM, top = tile / tiles * TILE, left = tile % tiles * TILE;
    if (left < top) return;
    x_type sums[TILE][TILE] = {};
    for (Index first = 0; first < length; first += 4 * TEAM) UNROLLED (step, 4) {
      Index k = first + step * TEAM + threadIdx.x % TEAM;
      auto read = [&](Index row) { return x[k < length ? row * length + k : -1]; };
      x_type a[TILE], b[TILE];
      UNROLLED (i, TILE) a[i] = read(top + i), b[i] = read(left + i);
      UNROLLED (i, TILE) UNROLLED (j, TILE) {
        x_type gap = a[i] - b[j];
        sums[i][j] = P == 1 ? sums[i][j] + fabs(gap) : fma(gap, gap, sums[i][j]);
      }
    }
    UNROLLED (i, TILE) UNROLLED (j, TILE) {
      x_type sum = wave_sum(sums[i][j]);
      if constexpr (BY_BLOCK) {
        __shared__ x_type of_waves[TILE][TILE][THREADS / WAVE];
        if (threadIdx.x % WAVE == 0) of_waves[i][j][threadIdx.x / WAVE] = sum;
        __syncthreads();
        UNROLLED (wave, THREADS / WAVE - 1) sum += of_waves[i][j][wave + 1];
      }
      Index row = top + i, column = left + j;
      if (threadIdx.x % TEAM == 0 && row < column && column < count)
        y[pair_of(row, column, count)] = P == 1 ? sum : sqrt(sum);
    }
  ]],
})

-- A block has TILE rows of dx, in `span` columns. The threads of a column divide the other rows
-- among them, and take each pair's factor from shared memory. A P of 0 stands for any other p.
local gradient = hop.kernel({
  name = "pdist_backward",
  header = HEADER,
  args = {
    "in x",
    "in y",
    "in dy",
    "out dx",
    "float64 p",
    "index count",
    "index length",
    "divisor span",
    "divisor spans",
  },
  params = { P = 2, TILE = 1, THREADS = THREADS },
  launch = function(_, _, _, _, _, count, _, _, spans, params)
    return math.ceil(count / params.TILE) * spans, THREADS
  end,
  source = [[
    __shared__ x_type shared[THREADS][TILE], distances[P ? 1 : THREADS][TILE];
    Index me = threadIdx.x, top = (Index)blockIdx.x / spans * TILE, ways = THREADS / span;
    Index k = (Index)blockIdx.x % spans * span + me % span;
    x_type own[TILE];
    double sums[TILE] = {};
    UNROLLED (i, TILE) own[i] = x[(top + i) * length + k];
    for (Index first = 0; first < count; first += THREADS) {
      UNROLLED (i, TILE) {
        Index row = top + i, other = first + me;
        Index pair = row == other || row >= count || other >= count ? -1
                     : row < other ? pair_of(row, other, count) : pair_of(other, row, count);
        x_type factor = dy[pair], distance = P == 1 ? 1 : y[pair];
        shared[me][i] = distance == 0 ? 0 : P == 2 ? factor / distance : factor;
        if (P == 0) distances[me][i] = distance;
      }
      __syncthreads();
      x_type parts[TILE] = {};
      Index end = count - first < THREADS ? count - first : THREADS;
      for (Index next = me / span; next < end; next += 4 * ways) {
        x_type theirs[4];
        UNROLLED (step, 4) theirs[step] = x[(first + next + step * ways) * length + k];
        UNROLLED (step, 4) if (Index j = next + step * ways; j < end) UNROLLED (i, TILE) {
          x_type gap = own[i] - theirs[step];
          x_type slope = P == 2 ? gap : gap > 0 ? 1 : gap < 0 ? -1 : gap;
          if (P == 0 && gap != 0 && distances[j][i] != 0)
            slope *= pow(fabs(gap) / distances[j][i], (x_type)(p - 1));
          parts[i] = fma(shared[j][i], slope, parts[i]);
        }
      }
      UNROLLED (i, TILE) sums[i] += parts[i];
      __syncthreads();
    }
    UNROLLED (i, TILE) shared[me][i] = sums[i];
    for (Index half = THREADS / 2; half >= span; half /= 2) {
      __syncthreads();
      if (me < half) UNROLLED (i, TILE) shared[me][i] += shared[me + half][i];
    }
    if (me < span && k < length) UNROLLED (i, TILE) dx[(top + i) * length + k] = shared[me][i];
  ]],
})

---The limits keep the grids within theirs.
local function suits_kernels(x)
  return values.is_float(x)
    and x.ndim == 2
    and x:size(0) > 1
    and x:size(0) < 2 ^ 14
    and x:numel() < 2 ^ 32
end

local forward = {}

---The formula is quicker for a few very long rows, which it splits, and for many short ones.
function forward.applicable(x, o)
  return suits_kernels(x)
    and (o.p == 1 or o.p == 2)
    and x:size(1) <= math.min(math.max(16 * x:size(0), 2 ^ 14), 2 ^ 16)
    and (x:size(1) >= 32 or x:size(0) < MANY_ROWS)
end

function forward.forward(x, o)
  local count, length = x:size(0), x:size(1)
  local params = { P = o.p == 1 and 1 or 2, TILE = count < MANY_ROWS and 1 or 4 }
  params.BY_BLOCK = count < FEW_ROWS and length > math.max(THREADS, 8 * count)
  local shape = { math.floor(count * (count - 1) / 2) }
  return distances(x, shape, count, length, math.ceil(count / params.TILE), params)
end

local backward = {}

---A distance of 16 bits is too coarse to divide by.
function backward.applicable(x, o)
  return suits_kernels(x) and o.p > 0 and o.p < math.huge and (x.itemsize > 2 or o.p == 1)
end

function backward.backward(dy, saved, o)
  local x = saved.inputs[1]
  local count, length = x:size(0), x:size(1)
  -- Taller tiles and wider spans are less work in all, but may be too few to fill the device.
  local enough = 2 * core.device_properties(x.device).multiprocessors
  local function blocks(tile, span)
    return math.ceil(count / tile) * math.ceil(length / span)
  end
  local tile, span = blocks(4, 32) >= enough / 2 and 4 or 1, 1
  while span < math.min(length, THREADS) and (span < 32 or blocks(tile, 2 * span) >= enough) do
    span = 2 * span
  end
  local params = { P = o.p == 1 and 1 or o.p == 2 and 2 or 0, TILE = tile }
  local spans = math.max(math.ceil(length / span), 1)
  return gradient(x, saved.output, dy, x.shape, o.p, count, length, span, spans, params)
end

return { forward, backward }
