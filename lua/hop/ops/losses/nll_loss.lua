-- nll_loss: minus the score of the target's class, where x holds logarithms of probabilities.
local array = require "hop.array"
local losses = require "hop.ops.losses.losses"
local slices = require "hop.ops.reductions.slices"

local classes = losses.classes

---@type hop.Record
return {
  name = "nll_loss",
  inputs = { "x", "target" },
  options = { weight = false, ignore_index = -100, reduction = "mean" },
  tensor_options = { weight = true },
  dtypes = require("hop.dtypes").FLOATS,
  depth = "light",
  ulps = { forward = "estimated", backward = "estimated" },
  forward = require("hop.core").ops.nll_loss,

  reference = function(x, target, o)
    local scores, targets = array.read(x), array.read(target)
    local weights, each, count = o.weight and array.read(o.weight) or {}, {}, 0
    for n, positions in ipairs(slices.members(x.shape, #x.shape > 1 and 1 or 0)) do
      each[n] = 0
      if targets[n] ~= o.ignore_index then
        local weight = weights[targets[n] + 1] or 1
        each[n], count = -weight * scores[positions[targets[n] + 1]], count + weight
      end
    end
    return losses.reduce(each, losses.positions(x), o.reduction, count)
  end,

  samples = {
    { x = { 4, 5 }, target = classes({ 4 }, 0, 1, 2, 3, 4) },
    { x = { 3 }, target = classes({}, 0, 2), reduction = "sum" },
    { x = { 2, 3, 2, 3 }, target = classes({ 2, 2, 3 }, 0, 2, -100), reduction = "none" },
    {
      x = { 3, 4 },
      target = { 3, dtype = "uint8", values = { 1, 255, 3 } },
      weight = losses.positive({ 4 }),
      ignore_index = 255,
    },
  },
  errors = {
    { x = { 2, 3 }, target = classes({ 2 }, -1), message = "index -1 is out of range" },
    { x = { 2, 3 }, target = { 2, 3 }, message = "target must be a tensor of integers" },
  },
}
