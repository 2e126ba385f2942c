-- sum, mean, all, any, argmax and argmin.
local array = require "hop.array"
local elementwise = require "hop.ops.elementwise"
local native = require("hop.core").ops
local result_dtypes = require "hop.ops.result_dtypes"
local slices = require "hop.ops.reductions.slices"
local traffic = require "hop.ops.traffic"

---Calls that reach each way of reducing. `among` is for the values of x.
---@param option "axes"|"axis"
local function samples(option, among)
  local list = {
    { x = { 3, 4 }, [option] = -1, keepdims = true },
    { x = { 3, 4 }, [option] = 0 },
    { x = {} },
    { x = { 2, 3, 4 } },
    { x = { 3, 5, 2 }, [option] = 1 },
    { x = { 0, 3 }, [option] = 1 },
    { x = { 3, 1025 }, [option] = 1 },
    { x = { 260, 16 }, [option] = 0 },
    { x = { 4099 }, keepdims = true },
  }
  if option == "axes" then
    array.append(list, {
      { x = { 2, 3, 4 }, axes = { 2, 0 } },
      { x = { 3, 4 }, axes = {} },
      { x = { 2, 0 }, axes = 1 },
    })
  end
  for _, sample in ipairs(list) do
    sample.x.among = among
  end
  return list
end

---@param option "axes"|"axis"
---@param fold fun(values: number[]): number|boolean the result of one slice
---@return hop.Record
local function record_of(name, option, dtype_of, fold, among)
  return {
    name = name,
    inputs = { "x" },
    options = { [option] = false, keepdims = false },
    depth = "light",
    result_dtypes = dtype_of,
    forward = native[name],
    reference = function(x, o)
      local reduced = { axes = o[option], keepdims = o.keepdims }
      return slices.reduce(array.read_floats(x), x.shape, reduced, fold)
    end,
    bytes = traffic.one_pass,
    samples = samples(option, among),
    errors = {
      { x = { 2, 3 }, [option] = 2, message = "axis 2 is out of range" },
      option == "axis" and { x = { 2, 0 }, message = "empty axis 1 of shape [2, 0]" }
        or { x = { 2, 3 }, axes = { 1, -1 }, message = "name axis 1 twice" },
    },
  }
end

---@param divides boolean whether by the length of the slice
local function total(name, dtype_of, divides)
  local record = record_of(name, "axes", dtype_of, function(values)
    local sum = 0.0
    for _, value in ipairs(values) do
      sum = sum + value
    end
    return divides and sum / #values or sum
  end)
  record.rounds = { forward = true, backward = divides }

  function record.reference_backward(dy, saved, o)
    local shape = saved.inputs[1].shape
    local _, slice_of = slices.group(shape, o)
    local gradients, dx = array.read(dy), {}
    for i, slice in ipairs(slice_of) do
      dx[i] = gradients[slice] / (divides and #slice_of / #gradients or 1)
    end
    return array.tensor(dx, shape)
  end
  return record
end

---@param sought boolean the truth that decides a slice
local function search(name, sought, among)
  return record_of(name, "axes", result_dtypes.always "bool", function(values)
    for _, value in ipairs(values) do
      if (value ~= 0) == sought then
        return sought
      end
    end
    return not sought
  end, among)
end

-- The first NaN wins, or else the first of the ties.
local function position(name, beats)
  local record = record_of(name, "axis", result_dtypes.always "int64", function(values)
    local best = 1
    for i, value in ipairs(values) do
      if value ~= value then
        return i - 1
      end
      best = beats(value, values[best]) and i or best
    end
    return best - 1
  end)
  array.append(record.samples, {
    { x = { 5, 33, among = { -1, 0, 1 } }, axis = 1 },
    { x = { 9, 6, among = { 0 / 0, 1, 2, math.huge, -math.huge } }, axis = 0 },
  })
  return record
end

local mean = total("mean", elementwise.real_dtype, true)
for _, sample in ipairs(mean.samples) do
  sample.x.within = { -16, 16 } -- integers are summed in float32 too
end

return {
  total("sum", result_dtypes.float_or_int64, false),
  mean,
  search("all", false, { 0, 0 / 0, 1, 2, 3, 4, 5, 6 }),
  search("any", true, { 0 / 0, 1, 0, 0, 0, -0.0, -0.0, -0.0 }),
  position("argmax", function(a, b)
    return a > b
  end),
  position("argmin", function(a, b)
    return a < b
  end),
}
