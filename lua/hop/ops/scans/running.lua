-- What the records of the scans share.
local array = require "hop.array"
local slices = require "hop.ops.reductions.slices"
local traffic = require "hop.ops.traffic"
local values = require "hop.values"

local running = {}

---The positions of each row's elements, in the order in which they are scanned.
---@param shape integer[]
---@param o { axis: integer, reverse: boolean? }
---@return integer[][]
function running.rows(shape, o)
  local all = slices.members(shape, o.axis)
  for _, row in ipairs(o.reverse and all or {}) do
    table.sort(row, function(a, b)
      return a > b
    end)
  end
  return all
end

---A float64 tensor of the totals that `step` makes, one element after another.
---@param x hop.Tensor
---@param o { axis: integer, reverse: boolean?, exclusive: boolean? }
---@param first number the total of no elements
---@param step fun(total: number, value: number, position: integer): number
---@return hop.Tensor
function running.totals(x, o, first, step)
  local elements, y = array.read_floats(x), {}
  for _, row in ipairs(running.rows(x.shape, o)) do
    local total = first
    for _, position in ipairs(row) do
      local before = total
      total = step(total, elements[position], position)
      y[position] = o.exclusive and before or total
    end
  end
  return array.tensor(y, x.shape)
end

---@param own table the record's name, and the fields in which it differs from the others
---@return hop.Record
function running.record(own)
  return values.merged({
    inputs = { "x" },
    options = { axis = -1, reverse = false, exclusive = false },
    depth = "light",
    ulps = not own.rounds and { forward = "estimated", backward = "estimated" } or nil,
    forward = require("hop.core").ops[own.name],
    bytes = traffic.rereads_x,
    errors = {
      { x = { 2, 3 }, axis = 2, message = "axis 2 is out of range" },
      { x = { 2, 3 }, axis = { 0, 1 }, message = "axis must be an integer, got [0, 1]" },
    },
  }, own)
end

return running
