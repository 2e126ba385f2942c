-- Builds the records of cummax and cummin, which differ only in which value wins.
local array = require "hop.array"
local op = require "hop.op"
local picks = require "hop.ops.indexing.picks"
local running = require "hop.ops.scans.running"

local TIES = { -1, 0, 1 }

---@param name "cummax"|"cummin"
---@param reaches fun(a: number, b: number): boolean whether a later a takes over from b
---@return hop.Record
return function(name, reaches)
  ---For each element, the position in x of the winner so far, and its index in the row.
  local function compete(elements, shape, o)
    local winners, indices = {}, {}
    for _, row in ipairs(running.rows(shape, o)) do
      local best = 1
      for i, position in ipairs(row) do
        local value = elements[position]
        best = (value ~= value or reaches(value, elements[row[best]])) and i or best
        winners[position], indices[position] = row[best], best - 1
      end
    end
    return winners, indices
  end

  return running.record({
    name = name,
    options = { axis = -1 },
    rounds = { backward = true },
    result_dtypes = function(dtype)
      return dtype, "int64"
    end,
    reference = function(x, o)
      local elements = array.read_floats(x)
      local winners, indices = compete(elements, x.shape, o)
      local y = array.take(elements, winners)
      return array.tensor(y, x.shape), array.tensor(indices, x.shape)
    end,
    reference_backward = function(dy, saved, o)
      local x = saved.inputs[1]
      local winners = compete(array.read(x), x.shape, o)
      return picks.summed(array.full(x.shape, 0), x.shape, winners, array.read(dy))
    end,
    bytes = function(saved)
      local bytes = 2 * op.bytes(saved.output) + 8 * saved.output:numel()
      return bytes, bytes
    end,
    samples = {
      { x = { 3, 5 } },
      { x = { 6, 4, among = TIES }, axis = 0 },
      { x = { 3, 7, among = { 0 / 0, math.huge, -math.huge, -math.huge, 0, -0.0, 1 } } },
      { x = {} },
      { x = { 3, 0 } },
      { x = { 2, 131, among = TIES } },
    },
  })
end
