-- take_along_axis: each element of the result has an index of its own along one axis.
local array = require "hop.array"
local picks = require "hop.ops.indexing.picks"
local traffic = require "hop.ops.traffic"

---@type hop.Record
return {
  name = "take_along_axis",
  inputs = { "x", "indices" },
  options = { axis = -1 },
  rounds = { backward = true },
  depth = "light",
  forward = require("hop.core").ops.take_along_axis,

  reference = function(x, indices, o)
    return picks.taken(x, picks.targets(x.shape, indices, o.axis))
  end,
  reference_backward = function(dy, saved, o)
    local shape = saved.inputs[1].shape
    local targets = picks.targets(shape, saved.inputs[2], o.axis)
    return picks.summed(array.full(shape, 0), shape, targets, array.read(dy))
  end,

  bytes = traffic.gathers,

  samples = {
    { x = { 3, 5 }, indices = { 3, 4, bound = 5 } },
    { x = { 4, 3, 2 }, indices = { 4, 5, 2, bound = 3 }, axis = 1 },
    { x = { 1, 6, 3 }, indices = { 4, 2, 1, bound = 6 }, axis = -2 },
    { x = { 70, 33 }, indices = { 70, 41, bound = 33 } },
    { x = { 2, 3 }, indices = { 2, 0, bound = 3 } },
    { x = { 0, 3 }, indices = { 1, 2, bound = 3 } },
  },
  errors = {
    { x = {}, indices = { bound = 1 }, message = "at least 1 dimension" },
    { x = { 2, 3 }, indices = { 2, bound = 3 }, message = "as many dimensions as x [2, 3]" },
    { x = { 2, 3 }, indices = { 3, 1, bound = 3 }, message = "do not broadcast on axis 0" },
    { x = { 2 }, indices = { 1, bound = 2, among = { 2 } }, message = "index 2 is out of range" },
    { x = { 2 }, indices = { 1, bound = 2 }, axis = 1, message = "axis 1 is out of range" },
  },
}
