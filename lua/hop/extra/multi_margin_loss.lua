-- The mean over the classes of how far each fails to trail the target class by the margin.
local hop = require "hop"
local loss = require "hop.extra.support.loss"
local need = require "hop.extra.support.need"
local plain = require "hop.extra.support.plain"
local values = require "hop.values"
local with_listed_classes = require "hop.extra.support.classes"

local NAME = "extra.multi_margin_loss"

local NO_CLASS = -2 ^ 53 -- so that nll_loss ignores none, and refuses every negative one

local on_tensors = loss({
  name = NAME,
  inputs = { "x", "target" },
  options = { p = 1, margin = 1, weight = false },
  tensor_options = { weight = true },
  compose = function(x, target, o)
    need.rank(NAME, "x", x, 1, 2)
    need.shape(NAME, "target", target, x.ndim == 2 and { x:size(0) } or {})
    if o.p ~= 1 and o.p ~= 2 then
      values.refuse(NAME, "p must be 1 or 2, got %s", values.describe(o.p))
    end
    local count = x:size(-1)
    local minus_own = x:nll_loss(target, { reduction = "none", ignore_index = NO_CLASS })
    local excess = (x + minus_own:unsqueeze(-1) + need.number(NAME, "margin", o.margin)):relu()
    local is_own = hop.arange(count, { device = x.device }):eq(target:unsqueeze(-1))
    local each = hop.where(is_own, 0, excess ^ o.p):mean({ axis = -1 })
    if o.weight then
      need.shape(NAME, "weight", o.weight, { count })
      return each * o.weight:gather(target)
    end
    return each
  end,
  reference = function(x, target, o)
    local score, class, count = plain.reader(x), plain.reader(target), x:size(-1)
    return target.shape,
      function(n)
        return plain.sum({ count }, function(c)
          return c == class(n) and 0
            or plain.max(o.margin - score(n, class(n)) + score(n, c), 0) ^ o.p
        end) / count * (o.weight and o.weight:at(class(n)) or 1)
      end
  end,
  samples = {
    { x = { 3, 5 }, target = { 3, dtype = "int64", among = { 0 } } },
    {
      x = { 4, 3 },
      target = { 4, dtype = "int64", among = { 0, 2 } },
      p = 2,
      weight = { 3 },
      reduction = "none",
    },
  },
  errors = {
    {
      x = { 3 },
      target = { dtype = "int64", values = { 0 } },
      weight = { 2 },
      message = "weight must have shape [3]",
    },
    { x = { 1, 3 }, target = { 1, dtype = "int64", values = { -1 } }, message = "out of range" },
  },
})

return with_listed_classes(NAME, on_tensors)
