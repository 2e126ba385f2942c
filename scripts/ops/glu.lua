-- The gated linear unit: glu(x, { axis = -1 }) is a * sigmoid(b), for x's halves a and b.
--
--   hopsh check --load scripts/ops/glu.lua glu
local hop = require "hop"

-- A thread takes 16 bytes of each tensor, and a block has 256 threads.
local function launch(first)
  return math.ceil(first:numel() * first.itemsize / (16 * 256))
end

local forward_kernel = hop.kernel({
  name = "glu",
  args = { "in a", "in b", "out y" },
  launch = launch,
  source = [[
    Index first = thread_index() * y.LANES;
    auto values = a.load(first), gates = b.load(first);
    UNROLLED (i, y.LANES) values[i] /= 1 + exp(-gates[i]);
    y.store(first, values);
  ]],
})

local backward_kernel = hop.kernel({
  name = "glu_backward",
  args = { "in dy", "in a", "in b", "out da", "out db" },
  launch = launch,
  source = [[
    Index first = thread_index() * dy.LANES;
    auto slopes = dy.load(first), values = a.load(first), gates = b.load(first);
    UNROLLED (i, dy.LANES) {
      // sigmoid(|b|) and sigmoid(-|b|). Subtracting one from 1 would lose the other's digits.
      auto tail = exp(-fabs(gates[i])), high = 1 / (1 + tail), low = tail * high;
      values[i] *= slopes[i] * high * low;
      slopes[i] *= gates[i] > 0 ? high : low;
    }
    da.store(first, slopes);
    db.store(first, values);
  ]],
})

local function halves(x, axis)
  local length = x:size(axis)
  if length % 2 ~= 0 then
    error(("glu: axis %d of x must have an even length, got %d"):format(axis, length), 0)
  end
  return x:slice(axis, 0, length / 2), x:slice(axis, length / 2, length)
end

local function empty_like(t)
  return hop.empty(t.shape, { dtype = t.dtype, device = t.device })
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
  needs = { "x" },
  kernels = {
    {
      forward = function(x, o)
        local a, b = halves(x, o.axis)
        return forward_kernel(a, b, empty_like(a))
      end,
      backward = function(dy, saved, o)
        local a, b = halves(saved.inputs[1], o.axis)
        local dx = empty_like(saved.inputs[1])
        backward_kernel(dy, a, b, halves(dx, o.axis))
        return dx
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
    { x = { 5, 14 } },
    { x = { 2, 6, 5 }, axis = 1 },
    { x = { 8, 300 }, axis = 0 },
    { x = { 0, 4 } },
  },
  errors = { { x = { 2, 3 }, message = "must have an even length, got 3" } },
})
