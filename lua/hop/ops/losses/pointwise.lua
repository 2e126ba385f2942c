-- The losses that compare x with a target element by element, and then reduce.
local array = require "hop.array"
local losses = require "hop.ops.losses.losses"
local op = require "hop.op"
local scalar = require "hop.ops.elementwise.scalar"
local values = require "hop.values"

local positive = losses.positive

---The elements of a tensor, repeated to fill a shape that it broadcasts to.
local function spread(tensor, shape)
  return array.take(array.read(tensor), array.broadcast_positions(tensor.shape, shape))
end

local function bytes(saved)
  local read = op.bytes(saved.inputs[1]) + op.bytes(saved.inputs[2])
  return read + op.bytes(saved.output), 2 * read + op.bytes(saved.output)
end

---@param own table the record's name, samples and further options
---@param loss fun(x: number, target: number, o: table): number
---@return hop.Record
local function record(own, loss)
  return values.merged(own, {
    inputs = { "x", "target" },
    options = values.merged({ reduction = "mean" }, own.options),
    dtypes = require("hop.dtypes").FLOATS,
    depth = "light",
    ulps = { forward = "estimated", backward = "estimated" },
    forward = require("hop.core").ops[own.name],
    bytes = bytes,
    reference = function(x, target, o)
      local shape =
        assert(array.broadcast_shape(x.shape, target.shape), "the shapes do not broadcast")
      local each, targets = spread(x, shape), spread(target, shape)
      for i, value in ipairs(each) do
        each[i] = loss(value, targets[i], o)
      end
      local count = o.reduction == "batchmean" and (x.shape[1] or 1) or #each
      return losses.reduce(each, shape, o.reduction, count)
    end,
  })
end

return {
  record({
    name = "mse_loss",
    samples = {
      { x = { 3, 5 }, target = { 3, 5 } },
      { x = { 3, 1 }, target = { 4 }, reduction = "none" },
      { x = { 0, 3 }, target = { 0, 3 }, reduction = "sum" },
    },
    errors = {
      { x = { 2 }, target = { 3 }, message = "x of shape [2] and target of shape [3] do not" },
      { x = { 2 }, target = { 2 }, reduction = "batchmean", message = "one of mean, sum, none," },
    },
  }, function(x, target)
    return (x - target) ^ 2
  end),

  record({
    name = "l1_loss",
    samples = {
      { x = { 3, 5 }, target = { 3, 5 } },
      { x = { 4, 2 }, target = {}, reduction = "sum" },
    },
  }, function(x, target)
    return math.abs(x - target)
  end),

  record({
    name = "smooth_l1_loss",
    options = { beta = 1 },
    samples = {
      { x = { 3, 5, within = { -2, 2 } }, target = { 3, 5, within = { -2, 2 } } },
      { x = { 9, within = { -4, 4 } }, target = positive({ 9 }), beta = 3, reduction = "none" },
      { x = { 4 }, target = { 4 }, beta = 0, reduction = "sum" },
    },
    errors = { { x = { 2 }, target = { 2 }, beta = -1, message = "beta must be at least 0" } },
  }, function(x, target, o)
    local size = math.abs(x - target)
    return size < o.beta and size ^ 2 / (2 * o.beta) or size - o.beta / 2
  end),

  record({
    name = "kl_div",
    samples = {
      { x = { 3, 5 }, target = positive({ 3, 5 }) },
      { x = { 4, 2 }, target = positive({ 2 }), reduction = "batchmean" },
    },
  }, function(x, target)
    return (target == 0 and 0 or target * math.log(target)) - target * x
  end),

  record({
    name = "binary_cross_entropy_with_logits",
    samples = {
      { x = { 3, 5, within = { -4, 4 } }, target = positive({ 3, 5 }) },
      { x = { 8, within = { -90, 90 } }, target = { 8, among = { 0, 1 } }, reduction = "none" },
    },
  }, function(x, target)
    return target * scalar.softplus(-x) + (1 - target) * scalar.softplus(x)
  end),
}
