-- Draws the input tensors of benchmark cases.
local array = require "hop.array"
local hop = require "hop"

local inputs = {}

-- Sums of integers this small are exact in float32, in any order, and every float dtype holds them.
local LARGEST_SUMMAND = 127
-- A prime larger than any table, which scatters the frequent Zipf ranks over the rows.
local SCATTER = 2654435761

---@alias bench.Draw fun(shape: integer[], options: table): any

---@type bench.Draw
function inputs.normal(shape, options)
  return hop.randn(shape, options)
end

--- For an op that sums: a right result then needs no tolerance, however long the sum.
---@type bench.Draw
function inputs.summands(shape, options)
  return hop.randint(-LARGEST_SUMMAND, LARGEST_SUMMAND + 1, shape, options)
end

---@type table<string, fun(shape: integer[], draw: fun(shape: integer[]): any): any>
local LAYOUTS = {}

function LAYOUTS.contiguous(shape, draw)
  return draw(shape)
end

function LAYOUTS.transposed(shape, draw)
  assert(#shape >= 2, "a transposed layout needs at least 2 dimensions")
  shape[#shape], shape[#shape - 1] = shape[#shape - 1], shape[#shape]
  local base <close> = draw(shape)
  return base:transpose(-2, -1)
end

function LAYOUTS.misaligned(shape, draw)
  local base <close> = draw({ array.count(shape) + 1 })
  local tail <close> = base:slice(0, 1, base:numel(), 1)
  return tail:reshape(shape)
end

function LAYOUTS.stepped(shape, draw)
  assert(#shape >= 1, "a stepped layout needs at least 1 dimension")
  shape[#shape] = 2 * shape[#shape]
  local base <close> = draw(shape)
  return base:slice(-1, 0, shape[#shape], 2)
end

function LAYOUTS.flipped(shape, draw)
  local base <close> = draw(shape)
  return base:flip({ -1 })
end

---@param layout string
---@param shape integer[]
---@param draw bench.Draw
---@param options { dtype: string, device: string }
function inputs.view(layout, shape, draw, options)
  return LAYOUTS[layout]({ table.unpack(shape) }, function(base_shape)
    return draw(base_shape, options)
  end)
end

--- Int64 indices below `bound`.
---@param distribution string
---@param shape integer[]
---@param bound integer
---@param device string
function inputs.indices(distribution, shape, bound, device)
  local options = { dtype = "int64", device = device }
  if distribution == "uniform" then
    return hop.randint(0, bound, shape, options)
  elseif distribution == "equal" then
    return hop.full(shape, bound // 2, options)
  end
  -- A log-uniform rank: rank r is drawn about 1/r as often as the first.
  local values = {}
  for i = 1, array.count(shape) do
    values[i] = math.floor(bound ^ math.random()) * SCATTER % bound
  end
  options.shape = shape
  return hop.tensor(values, options)
end

return inputs
