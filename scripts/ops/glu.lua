-- The gated linear unit: glu(x, { axis = -1 }) is a * sigmoid(b), for x's halves a and b.
local hop = require "hop"

-- In row-major order, x is `half` elements of a, then as many of b, and so on.
local forward_kernel = hop.kernel({
  name = "glu",
  args = { "in x", "divisor half", "out y" },
  elements = function(_, half, y)
    return y:numel(), half
  end,
  source = [[
    Index first = thread_index() * LANES, at = first + first / half * half;
    auto a = x.load<LANES>(at), b = x.load<LANES>(at + half);
    UNROLLED (i, LANES) a[i] /= 1 + exp(-b[i]);
    y.store(first, a);
  ]],
})

local backward_kernel = hop.kernel({
  name = "glu_backward",
  args = { "in x", "divisor half", "in dy", "out dx" },
  elements = function(_, half, dy)
    return dy:numel(), half
  end,
  source = [[
    Index first = thread_index() * LANES, at = first + first / half * half;
    auto a = x.load<LANES>(at), b = x.load<LANES>(at + half), slopes = dy.load<LANES>(first);
    Lanes<dx_type, LANES> da, db;
    UNROLLED (i, LANES) {
      // sigmoid(|b|) and sigmoid(-|b|). Subtracting one from 1 would lose the other's digits.
      auto tail = exp(-fabs(b[i])), high = 1 / (1 + tail), low = tail * high;
      da[i] = slopes[i] * (b[i] > 0 ? high : low);
      db[i] = slopes[i] * a[i] * high * low;
    }
    dx.store(at, da);
    dx.store(at + half, db);
  ]],
})

-- The length of each run of a or b, and the result's shape.
local function measure(x, axis)
  local half, shape = x:size(axis) / 2, x.shape
  if half % 1 ~= 0 then
    error(("glu: axis %d of x must have an even length, got %d"):format(axis, 2 * half), 0)
  end
  shape[axis % #shape + 1] = half
  for inner = axis % #shape + 2, #shape do
    half = half * shape[inner]
  end
  return half, shape
end

local function halves(x, axis)
  local length = select(2, measure(x, axis))[axis % x.ndim + 1]
  return x:slice(axis, 0, length), x:slice(axis, length, 2 * length)
end

local function glu(x, o)
  local a, b = halves(x, o.axis)
  return a * b:sigmoid()
end

return hop.op({
  name = "glu",
  inputs = { "x" },
  options = { axis = -1 },
  dtypes = { "float32", "float16", "bfloat16", "float64" },
  kernels = {
    {
      forward = function(x, o)
        return forward_kernel(x, measure(x, o.axis))
      end,
      backward = function(dy, saved, o)
        local x = saved.inputs[1]
        return backward_kernel(x, measure(x, o.axis), dy, x.shape)
      end,
    },
  },
  forward = glu,
  backward = function(dy, saved, o)
    local a, b = halves(saved.inputs[1], o.axis)
    local da = dy * b:sigmoid()
    return hop.concat({ da, da * a * (-b):sigmoid() }, { axis = o.axis })
  end,
  reference = glu,
  samples = {
    { x = { 3, 32 } },
    { x = { 2, 6, 5 }, axis = 1 },
    { x = { 8, 300 }, axis = 0 },
    { x = { 0, 4 } },
  },
  errors = { { x = { 2, 3 }, message = "must have an even length, got 3" } },
})
