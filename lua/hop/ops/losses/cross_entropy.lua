-- cross_entropy: how unlikely the target is, where softmax(x) gives each class its probability.
local array = require "hop.array"
local losses = require "hop.ops.losses.losses"
local op = require "hop.op"
local rows = require "hop.ops.norms.rows"
local slices = require "hop.ops.reductions.slices"

local classes, positive = losses.classes, losses.positive

---The loss at each position, and the weight with which each counts toward a mean.
---@return number[] each, number count
local function each_loss(x, target, o)
  local has_classes = not target.dtype:find "float"
  local scores, targets = array.read(x), array.read(target)
  local weights, smoothing = o.weight and array.read(o.weight) or {}, o.label_smoothing
  local each, count = {}, 0
  for n, positions in ipairs(slices.members(x.shape, #x.shape > 1 and 1 or 0)) do
    each[n] = 0
    if not has_classes or targets[n] ~= o.ignore_index then
      local row = array.take(scores, positions)
      for class, log in ipairs(rows.log_probabilities(row)) do
        local wanted = has_classes and (targets[n] == class - 1 and 1 or 0)
          or targets[positions[class]]
        if wanted ~= 0 or smoothing > 0 or not has_classes then
          local share = wanted * (1 - smoothing) + smoothing / #row
          each[n] = each[n] - share * (weights[class] or 1) * log
        end
      end
      count = count + (has_classes and weights[targets[n] + 1] or 1)
    end
  end
  return each, count
end

---@type hop.Record
return {
  name = "cross_entropy",
  inputs = { "x", "target" },
  options = {
    weight = false,
    ignore_index = -100,
    label_smoothing = 0,
    reduction = "mean",
    stats = false,
  },
  tensor_options = { weight = true },
  dtypes = require("hop.dtypes").FLOATS,
  ulps = { forward = "estimated", backward = "estimated" },
  forward = require("hop.core").ops.cross_entropy,

  reference = function(x, target, o)
    local each, count = each_loss(x, target, o)
    return losses.reduce(each, losses.positions(x), o.reduction, count)
  end,

  bytes = function(saved)
    local x, read = op.bytes(saved.inputs[1]), op.bytes(saved.inputs[2]) + op.bytes(saved.output)
    return x + read, 2 * x + read
  end,

  samples = {
    { x = { 4, 5 }, target = classes({ 4 }, 0, 1, 2, 3, 4) },
    { x = { 3 }, target = classes({}, 0, 2) },
    { x = { 6, 3 }, target = classes({ 6 }, 0, 2, -100), reduction = "none" },
    { x = { 3, 4 }, target = { 3, dtype = "uint8", values = { 1, 255, 3 } }, ignore_index = 255 },
    {
      x = { 2, 3, 4 },
      target = { 2, 4, dtype = "int32", values = { 0, 1, 2, -100, 2, 2, 1, 0 } },
      weight = positive({ 3 }),
      label_smoothing = 0.25,
    },
    { x = { 5, 4 }, target = classes({ 5 }, 0, 1, 3), weight = positive({ 4 }), reduction = "sum" },
    { x = { 0, 3 }, target = classes({ 0 }, 0), reduction = "sum" },
    { x = { 3, 259 }, target = classes({ 3 }, 0, 128, 258) },
    { x = { 3, 4 }, target = positive({ 3, 4 }) },
    {
      x = { 2, 3, 2 },
      target = positive({ 2, 3, 2 }),
      weight = positive({ 3 }),
      label_smoothing = 0.5,
      reduction = "none",
    },
  },
  errors = {
    { x = { 2, 3 }, target = classes({ 2 }, 3), message = "index 3 is out of range" },
    { x = { 2, 3 }, target = classes({ 2 }, -1), message = "index -1 is out of range" },
    { x = { 2, 3 }, target = classes({ 3 }, 0), message = "classes must have shape [2], got [3]" },
    { x = { 2, 3 }, target = { 2 }, message = "probabilities must have shape [2, 3], got [2]" },
    { x = { 2, 0 }, target = { 2, 0 }, message = "x of shape [2, 0] has no classes" },
    { x = { 3 }, target = { 3 }, label_smoothing = 2, message = "must be from 0 to 1, got 2" },
    { x = { 3 }, target = { 3 }, ignore_index = 1, message = "but target holds probabilities" },
  },
}
