-- Binary cross entropy with logits, in which easy examples weigh less.
local loss = require "hop.extra.support.loss"
local need = require "hop.extra.support.need"
local plain = require "hop.extra.support.plain"
local softplus = require("hop.ops.elementwise.scalar").softplus

local NAME = "extra.sigmoid_focal_loss"

return loss({
  name = NAME,
  inputs = { "x", "target" },
  options = { alpha = 0.25, gamma = 2, reduction = "none" },
  compose = function(x, target, o)
    need.broadcast(NAME, "x", x, "target", target)
    -- 1 - sigmoid(x) would round to 0 for an easy example.
    local miss = target * x:neg():sigmoid() + (1 - target) * x:sigmoid()
    local entropy = x:binary_cross_entropy_with_logits(target:to(x.dtype), { reduction = "none" })
    local each = entropy * miss ^ need.number(NAME, "gamma", o.gamma, 0)
    if need.number(NAME, "alpha", o.alpha, -1, 1) < 0 then
      return each
    end
    return (o.alpha * target + (1 - o.alpha) * (1 - target)) * each
  end,
  reference = function(x, target, o)
    local score, label = plain.reader(x), plain.reader(target)
    return need.broadcast(NAME, "x", x, "target", target),
      function(...)
        local t, if_true, if_false = label(...), softplus(-score(...)), softplus(score(...))
        local miss = t * math.exp(-if_false) + (1 - t) * math.exp(-if_true)
        local weight = o.alpha < 0 and 1 or 1 - o.alpha - t * (1 - 2 * o.alpha)
        return weight * miss ^ o.gamma * (t * if_true + (1 - t) * if_false)
      end
  end,
  domain = { -60, 60 },
  samples = {
    { x = { 3, 5 }, target = { 3, 5, dtype = "int64", among = { 0, 1 } } },
    { x = { 7 }, target = { 7, within = { 0, 1 } }, alpha = -1, gamma = 3, reduction = "mean" },
  },
  errors = {
    { x = { 2 }, target = { 2 }, alpha = 2, message = "alpha must be a number from -1 to 1" },
  },
})
