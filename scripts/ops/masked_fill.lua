-- masked_fill(x, mask, { value = 0 }) is x, with `value` wherever the bool mask is true. The mask
-- is broadcast to x.
--
--   hopsh check --load scripts/ops/masked_fill.lua
local hop = require "hop"

local kernel = hop.kernel({
  name = "masked_fill",
  args = { "in x", "in bool mask", "float64 value", "out y" },
  elements = function(x)
    return x:numel()
  end,
  source = [[
    Index first = thread_index() * LANES;
    auto values = x.load<LANES>(first);
    auto masked = mask.load<LANES>(first);
    UNROLLED (i, LANES) values[i] = masked[i] ? (x_type)value : values[i];
    y.store(first, values);
  ]],
})

local function broadcast(mask, x)
  if not hop.is_tensor(mask) or mask.dtype ~= "bool" then
    local got = hop.is_tensor(mask) and mask.dtype or "a " .. type(mask)
    error("masked_fill: mask must be a bool tensor, got " .. got, 0)
  end
  local fits, expanded = pcall(hop.expand, mask, x.shape)
  if not fits then
    local shapes = { table.concat(mask.shape, ", "), table.concat(x.shape, ", ") }
    error(("masked_fill: cannot broadcast mask [%s] to x [%s]"):format(table.unpack(shapes)), 0)
  end
  return expanded
end

local function by_kernel(x, mask, o)
  return kernel(x, broadcast(mask, x), o.value, x.shape)
end

local function by_where(x, mask, o)
  local value = hop.full({}, o.value, { dtype = x.dtype, device = x.device })
  return hop.where(broadcast(mask, x), value, x)
end

-- The gradient is dy, with zeros under the mask.
local function backward(fill)
  return function(dy, saved)
    return fill(dy, saved.inputs[2], { value = 0 }), false
  end
end

return hop.op({
  name = "masked_fill",
  inputs = { "x", "mask" },
  options = { value = 0 },
  needs = { "mask" },
  kernels = {
    {
      -- A float64 does not hold every int64.
      applicable = function(x)
        return x.dtype:find "float"
      end,
      forward = by_kernel,
      backward = backward(by_kernel),
    },
  },
  forward = by_where,
  backward = backward(by_where),
  reference = by_where,
  samples = {
    { x = { 3, 32 }, mask = { 3, 32, dtype = "bool" }, value = 7 },
    { x = { 1100 }, mask = { 1100, dtype = "bool" } },
    { x = { 2, 3, 5, 8 }, mask = { 2, 1, 1, 8, dtype = "bool" }, value = -math.huge },
    { x = { 4, 7 }, mask = { 4, 1, dtype = "bool" }, value = 0.5 },
    { x = { 0, 4 }, mask = { 4, dtype = "bool" } },
  },
  errors = {
    { x = { 3 }, mask = { 3, dtype = "int32" }, message = "must be a bool tensor, got int32" },
    { x = { 3 }, mask = { 2, 3, dtype = "bool" }, message = "mask [2, 3] to x [3]" },
  },
})
