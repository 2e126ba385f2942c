-- What the references of the ops that map each row to a new row share.
local array = require "hop.array"
local slices = require "hop.ops.reductions.slices"

local rows = {}

---A float64 tensor like `x`, with `f(row)` in place of each of its rows along the axes.
---@param x hop.Tensor
---@param axes integer|integer[]
---@param f fun(row: number[]): number[]
---@return hop.Tensor
function rows.map(x, axes, f)
  local values, y = array.read(x), array.full(x.shape, 0)
  for _, positions in ipairs(slices.members(x.shape, axes)) do
    for i, value in ipairs(f(array.take(values, positions))) do
      y[positions[i]] = value
    end
  end
  return array.tensor(y, x.shape)
end

---The logarithms of the probabilities that these scores stand for.
---@param scores number[]
---@return number[]
function rows.log_probabilities(scores)
  local top, total, logs = -math.huge, 0, {}
  for _, score in ipairs(scores) do
    top = score > top and score or top
  end
  for _, score in ipairs(scores) do
    total = total + math.exp(score - top)
  end
  for i, score in ipairs(scores) do
    logs[i] = (score - top) - math.log(total)
  end
  return logs
end

---Calls that reach each way of working along one axis.
---@param mask number the low value that hides an element in one of them
---@return hop.Sample[]
function rows.samples(mask)
  return {
    { x = { 3, 5 } },
    { x = { 7 } },
    { x = {} },
    { x = { 4, 1 } },
    { x = { 6, 3 }, axis = 0 },
    { x = { 2, 9, 4 }, axis = -2 },
    { x = { 0, 3 } },
    { x = { 3, 0 } },
    { x = { 3, 131 } },
    { x = { 2, 1025 } },
    { x = { 3, 6, among = { mask, 0, 1, 2, 3 } } },
  }
end

rows.errors = {
  { x = { 2, 3 }, axis = 2, message = "axis 2 is out of range" },
  { x = { 2, 3 }, axis = { 0, 1 }, message = "axis must be an integer, got [0, 1]" },
  { x = { 3, dtype = "int32" }, message = "x must be a tensor of a float dtype, got int32" },
}

return rows
