-- The logistic loss of scores x for labels of 1 and -1.
local loss = require "hop.extra.support.loss"
local need = require "hop.extra.support.need"
local plain = require "hop.extra.support.plain"
local softplus = require("hop.ops.elementwise.scalar").softplus

local NAME = "extra.soft_margin_loss"

return loss({
  name = NAME,
  inputs = { "x", "target" },
  compose = function(x, target)
    need.broadcast(NAME, "x", x, "target", target)
    return -(x * target):log_sigmoid()
  end,
  reference = function(x, target)
    local score, label = plain.reader(x), plain.reader(target)
    return need.broadcast(NAME, "x", x, "target", target),
      function(...)
        return softplus(-label(...) * score(...))
      end
  end,
  samples = {
    { x = { 3, 5 }, target = { 3, 5, among = { -1, 1 } } },
    { x = { 2, 4 }, target = { 4, among = { -1, 1 } }, reduction = "none" },
  },
  errors = {
    { x = { 2 }, target = { 3 }, message = "x of shape [2] and target of shape [3] do not" },
    { x = { 2 }, target = { 2 }, reduction = "max", message = "one of mean, sum, none" },
  },
})
