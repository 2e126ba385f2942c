-- Builds the records of the ops that give some places of a stable sort.
local array = require "hop.array"
local op = require "hop.op"
local picks = require "hop.ops.indexing.picks"

local places = {}

places.TIES = { -1, 0, 1 }
places.ODD = { 0 / 0, math.huge, -math.huge, 0, -0.0, 1, -1 }

---Whether `a` comes before `b`, with NaN as the greatest.
---@param a number
---@param b number
---@return boolean
function places.is_less(a, b)
  return a < b or (a == a and b ~= b)
end

---Gives whether to sort downwards, and the first and the last place, counted from 1.
---@alias hop.ChoosePlaces fun(row: number[], o: table, k: integer): boolean, integer, integer

---@class hop.Places
---@field name string
---@field options table<string, boolean> besides `axis`
---@field takes_k? boolean
---@field choose hop.ChoosePlaces
---@field samples table[]
---@field errors? table[]

---The shape of the results, and for each of their elements its index and its position in x.
---@param spec hop.Places
---@return integer[] shape, integer[] indices, integer[] positions
local function find(spec, x, k, o)
  local values, rank = array.read(x), #x.shape
  local axis = o.axis % math.max(rank, 1) + 1
  local length, inner = x.shape[axis] or 1, array.count(x.shape, axis + 1, rank)
  local indices, positions, kept = {}, {}, spec.options.keepdims ~= nil and 1 or k or length
  for line = 0, array.count(x.shape, 1, axis - 1) * inner - 1 do
    local outer, column, row, order = math.floor(line / inner), line % inner + 1, {}, {}
    for i = 1, length do
      row[i], order[i] = values[(outer * length + i - 1) * inner + column], i
    end
    local descending, first, last = spec.choose(row, o, k)
    table.sort(order, function(a, b)
      if places.is_less(row[a], row[b]) or places.is_less(row[b], row[a]) then
        return places.is_less(row[a], row[b]) ~= descending
      end
      return a < b
    end)
    for place = first, last do
      local at = (outer * kept + place - first) * inner + column
      indices[at] = order[place] - 1
      positions[at] = (outer * length + order[place] - 1) * inner + column
    end
  end
  local shape = array.append({}, x.shape)
  if rank > 0 and o.keepdims == false then
    table.remove(shape, axis)
  elseif rank > 0 then
    shape[axis] = kept
  end
  return shape, indices, positions
end

---@param spec hop.Places
---@return hop.Record
function places.record(spec)
  local gives_values = spec.name ~= "argsort"
  return {
    name = spec.name,
    inputs = { "x", spec.takes_k and "k" or nil },
    constants = { k = spec.takes_k },
    options = require("hop.values").merged(spec.options, { axis = -1 }),
    depth = spec.name ~= "sort" and "light" or nil,
    result_dtypes = function(dtype)
      return gives_values and dtype or "int64", "int64"
    end,
    forward = require("hop.core").ops[spec.name],

    reference = function(x, k, o)
      local shape, indices, positions = find(spec, x, o and k, o or k)
      if not gives_values then
        return array.tensor(indices, shape)
      end
      return picks.taken(x, positions, shape), array.tensor(indices, shape)
    end,
    reference_backward = gives_values and function(dy, saved, o)
      local x = saved.inputs[1]
      local _, _, positions = find(spec, x, saved.inputs[2], o)
      local dx = array.full(x.shape, 0)
      for i, gradient in ipairs(array.read(dy)) do
        dx[positions[i]] = gradient
      end
      return array.tensor(dx, x.shape)
    end or nil,

    bytes = function(saved)
      local bytes = op.bytes(saved.inputs[1]) + op.bytes(saved.output)
      bytes = bytes + (gives_values and 8 * saved.output:numel() or 0)
      return bytes, bytes
    end,

    samples = spec.samples,
    errors = array.append({
      { x = { 2, 3 }, k = spec.takes_k and 1, axis = 2, message = "axis 2 is out of range" },
    }, spec.errors or {}),
  }
end

return places
