-- Builds the record of a reduction from a function that reduces one slice.
local array = require "hop.array"
local slices = require "hop.ops.reductions.slices"
local traffic = require "hop.ops.traffic"
local values = require "hop.values"

---@param own table the record's name, and the fields in which it differs from the others
---@param fold fun(slice: number[], o: table): number
---@return hop.Record
return function(own, fold)
  local record = values.merged({
    inputs = { "x" },
    dtypes = require("hop.dtypes").FLOATS,
    depth = "light",
    ulps = { forward = "estimated", backward = "estimated" },
    forward = require("hop.core").ops[own.name],
    bytes = traffic.rereads_x,
  }, own)
  record.options = values.merged({ axes = false, keepdims = false }, own.options)
  record.errors = array.append({
    { x = { 2, 3 }, axes = 2, message = "axis 2 is out of range" },
  }, own.errors or {})

  function record.reference(x, o)
    return slices.reduce(array.read(x), x.shape, o, fold)
  end
  return record
end
