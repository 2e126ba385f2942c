-- The mean over the classes, which are the last axis, of binary cross entropy with logits.
local loss = require "hop.extra.support.loss"
local need = require "hop.extra.support.need"
local plain = require "hop.extra.support.plain"
local softplus = require("hop.ops.elementwise.scalar").softplus
local unpack = require("hop.values").unpack

local NAME = "extra.multilabel_soft_margin_loss"

return loss({
  name = NAME,
  inputs = { "x", "target" },
  options = { weight = false },
  tensor_options = { weight = true },
  compose = function(x, target, o)
    need.rank(NAME, "x", x, 1)
    need.shape(NAME, "target", target, x.shape)
    local each = x:binary_cross_entropy_with_logits(target:to(x.dtype), { reduction = "none" })
    if o.weight then
      need.broadcast(NAME, "x", x, "weight", o.weight)
      each = each * o.weight
    end
    return each:mean({ axis = -1 })
  end,
  reference = function(x, target, o)
    local score, label, count = plain.reader(x), plain.reader(target), x:size(-1)
    local weight, positions = o.weight and plain.reader(o.weight), x.shape
    positions[#positions] = nil
    return positions,
      function(...)
        local index = { ... }
        return plain.sum({ count }, function(c)
          index[x.ndim] = c
          local t, s = label(unpack(index)), score(unpack(index))
          local each = t * softplus(-s) + (1 - t) * softplus(s)
          return each * (weight and weight(unpack(index)) or 1)
        end) / count
      end
  end,
  domain = { -2 ^ 30, 2 ^ 30 },
  samples = {
    { x = { 3, 5 }, target = { 3, 5, among = { 0, 1 } } },
    { x = { 2, 4 }, target = { 2, 4, within = { 0, 1 } }, weight = { 4 }, reduction = "none" },
  },
  errors = {
    { x = { 2 }, target = { 1 }, message = "target must have shape [2], got [1]" },
    {
      x = { 2 },
      target = { 2 },
      weight = { 3 },
      message = "x of shape [2] and weight of shape [3] do not",
    },
  },
})
