-- gather: slices of params along one axis, chosen by indices.
local array = require "hop.array"
local native = require("hop.core").ops
local traffic = require "hop.ops.traffic"

---`axis` and `batch_dims`, both counted from the front.
local function resolve(shape, indices, o)
  local batch_dims = o.batch_dims < 0 and o.batch_dims + #indices.shape or o.batch_dims
  local axis = o.axis or batch_dims
  return axis < 0 and axis + #shape or axis, batch_dims
end

---Calls `visit` with each position in y and the one in params that it copies, by the rule
---y[batch, outer, pick, inner] = params[batch, outer, indices[batch, pick], inner].
local function each_copy(shape, indices, o, visit)
  local axis, batch_dims = resolve(shape, indices, o)
  local outers, length = array.count(shape, batch_dims + 1, axis), shape[axis + 1]
  local picks, inners = array.count(indices.shape, batch_dims + 1), array.count(shape, axis + 2)
  local chosen, position = array.read(indices), 0
  for batch = 0, array.count(shape, 1, batch_dims) - 1 do
    for outer = 0, outers - 1 do
      for pick = 1, picks do
        local index = chosen[batch * picks + pick]
        local slice = (batch * outers + outer) * length + (index < 0 and index + length or index)
        for inner = 1, inners do
          position = position + 1
          visit(position, slice * inners + inner)
        end
      end
    end
  end
end

---@type hop.Record
return {
  name = "gather",
  inputs = { "params", "indices" },
  options = { axis = false, batch_dims = 0 },
  rounds = { backward = true },

  forward = native.gather,

  reference = function(params, indices, o)
    local axis, batch_dims = resolve(params.shape, indices, o)
    local shape = array.append({}, params.shape, 1, axis)
    array.append(shape, indices.shape, batch_dims + 1)
    array.append(shape, params.shape, axis + 2)
    local values, y = array.read(params), {}
    each_copy(params.shape, indices, o, function(copy, source)
      y[copy] = values[source]
    end)
    return array.tensor(y, shape)
  end,
  reference_backward = function(dy, saved, o)
    local shape = saved.inputs[1].shape
    local gradients, sums = array.read(dy), array.full(shape, 0)
    each_copy(shape, saved.inputs[2], o, function(copy, source)
      sums[source] = sums[source] + gradients[copy]
    end)
    return array.tensor(sums, shape)
  end,

  bytes = traffic.gathers,

  samples = {
    { params = { 5 }, indices = { 7, bound = 5 } },
    { params = { 4, 3 }, indices = { bound = 4 } },
    { params = { 1, 3 }, indices = { 4, bound = 1 } },
    { params = { 3, 5, 2 }, indices = { 2, 3, bound = 5 }, axis = 1 },
    { params = { 3, 4 }, indices = { 6, bound = 4 }, axis = -1 },
    { params = { 3, 5, 2 }, indices = { 3, 4, bound = 5 }, batch_dims = 1 },
    { params = { 3, 2, 4 }, indices = { 3, bound = 4 }, batch_dims = 1, axis = 2 },
    { params = { 2, 3, 2, 4, 2 }, indices = { 2, 3, 5, bound = 4 }, batch_dims = -1, axis = 3 },
    { params = { 6, 2, among = { 0 / 0, math.huge, -0.0, 1 } }, indices = { 9, bound = 6 } },
    { params = { 4, 3 }, indices = { 0, bound = 4 } },
    { params = { 0, 3 }, indices = { 2, 0, bound = 0 } },
    { params = { 4, 0 }, indices = { 3, bound = 4 } },
    { params = { 0, 4 }, indices = { 0, 2, bound = 4 }, batch_dims = 1 },
    {
      params = { 2, 1, 2, 1, 1, 3, 1, 1, 2, 1, 1, 2, 1 },
      indices = { 2, 1, 2, 1, 2, bound = 3 },
      batch_dims = 1,
      axis = 5,
    },
    { params = { 7, 16 }, indices = { 9, bound = 7 } },
    { params = { 5, 33 }, indices = { 6, bound = 5 } },
    { params = { 2, 9, 72 }, indices = { 2, 5, bound = 9 }, batch_dims = 1 },
    { params = { 3, 1025 }, indices = { 4, bound = 3 } },
    { params = { 3, 2056 }, indices = { 2, bound = 3 } },
    { params = { 65, 31 }, indices = { 33, bound = 31 }, axis = 1 },
    { params = { 257 }, indices = { 1025, bound = 257 } },
    { params = { 257, 3 }, indices = { 257, 2, bound = 3 }, batch_dims = 1 },
    { params = { 3, 8 }, indices = { 2100, bound = 3, among = { 1 } } },
    { params = { 40, 4 }, indices = { 5000, bound = 40 } },
    { params = { 2, 300, 2 }, indices = { 2, 4099, bound = 300 }, batch_dims = 1 },
    { params = { 70001 }, indices = { 9000, bound = 70001 } },
  },
  errors = {
    { params = {}, indices = { 1, bound = 1 }, message = "at least 1 dimension, got shape []" },
    {
      params = { 4, 2 },
      indices = { 2, bound = 4, among = { 4 } },
      message = "index 4 is out of range",
    },
    {
      params = { 4, 2 },
      indices = { 2, bound = 4, among = { -5 } },
      message = "index -5 is out of range",
    },
    {
      params = { 2, 0 },
      indices = { 1, bound = 2, among = { 7 } },
      message = "index 7 is out of range",
    },
    {
      params = { 2, 3 },
      indices = { 1, bound = 2 },
      axis = -3,
      message = "axis -3 is out of range",
    },
    {
      params = { 2, 3 },
      indices = { 2, 1, bound = 2 },
      batch_dims = 1,
      axis = 0,
      message = "axis 0 must not come before batch_dims 1",
    },
    {
      params = { 2, 3 },
      indices = { 1, 2, bound = 3 },
      batch_dims = 1,
      message = "indices [1, 2] must start as params [2, 3]",
    },
    {
      params = { 2, 3 },
      indices = { 2, bound = 3 },
      batch_dims = -2,
      message = "batch_dims -2 is out of range",
    },
    { params = { 2, 3 }, indices = { 2 }, message = "a tensor of integers, got float32" },
  },
}
