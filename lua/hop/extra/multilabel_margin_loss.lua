-- The hinge loss between each listed class and each other one. A row's list ends at its first -1.
local compile = require("hop.user_op.compose").compile
local hop = require "hop"
local kernels = require "hop.extra.support.kernels" "multilabel_margin_loss"
local loss = require "hop.extra.support.loss"
local need = require "hop.extra.support.need"
local plain = require "hop.extra.support.plain"
local with_listed_classes = require "hop.extra.support.classes"

local NAME = "extra.multilabel_margin_loss"

---How often each class is listed.
local function listings(x, target)
  return x:zeros_like():scatter(target, target:cummin():ge(0):to(x.dtype), { reduce = "sum" })
end

-- A derived gradient would sum the pairs along both axes, and store them in between.
local gradient = compile(function(dy, x, target, reduction)
  local wide = x.itemsize == 2 and x:to "float32" or x
  local times = listings(wide, target)
  local sign = hop.where(times:gt(0), -1, 1):to(wide.dtype) -- a listed class gains by rising
  local own, others = times:unsqueeze(-1), times:unsqueeze(-2)
  local is_active = ((wide:unsqueeze(-1) - wide:unsqueeze(-2)) * sign:unsqueeze(-1)):gt(-1)
  local pull = hop.where(own:gt(0), hop.where(others:eq(0), -own, 0), others)
  local slope = hop.where(is_active, pull, 0):sum({ axis = -1 })
  local count = reduction == "mean" and x:numel() or x:size(-1)
  return (slope * dy:unsqueeze(-1) / count):to(x.dtype)
end)

local on_tensors = loss({
  name = NAME,
  inputs = { "x", "target" },
  compose = function(x, target)
    need.rank(NAME, "x", x, 1, 2)
    need.shape(NAME, "target", target, x.shape)
    local times = listings(x, target)
    local excess = (x:unsqueeze(-2) - x:unsqueeze(-1) + 1):relu()
    local is_pair = times:gt(0):unsqueeze(-1):logical_and(times:eq(0):unsqueeze(-2))
    local sum = (hop.where(is_pair, excess, 0) * times:unsqueeze(-1)):sum({ axes = { -2, -1 } })
    -- This adds 0, but refuses a class below -1, which scatter would count from the end.
    local least = target:amin({ axis = -1 })
    return sum / x:size(-1)
      + times:zeros_like():nll_loss(least, { reduction = "none", ignore_index = -1 })
  end,
  kernels = kernels and { kernels },
  backward = function(dy, saved, o)
    return gradient(dy, saved.inputs[1], saved.inputs[2], o.reduction)
  end,
  reference = function(x, target)
    local score, class, count = plain.reader(x), plain.reader(target), x:size(-1)
    assert(count <= 100, "this reference is too slow for so many classes")
    return x.ndim == 2 and { x:size(0) } or {},
      function(n)
        local listed, is_listed = {}, {}
        while #listed < count and class(n, #listed) >= 0 do
          is_listed[class(n, #listed)], listed[#listed + 1] = true, class(n, #listed)
        end
        return plain.sum({ #listed, count }, function(i, c)
          return is_listed[c] and 0 or plain.max(1 - score(n, listed[i + 1]) + score(n, c), 0)
        end) / count
      end
  end,
  samples = {
    { x = { 2, 4 }, target = { 2, 4, dtype = "int64", values = { 3, 0, -1, 1, 2, 2, 1, -1 } } },
    { x = { 3 }, target = { 3, dtype = "int64", values = { 1, -1, -1 } }, reduction = "none" },
  },
  errors = {
    {
      x = { 2 },
      target = { 1, dtype = "int64", values = { 0 } },
      message = "target must have shape [2], got [1]",
    },
    { x = { 2 }, target = { 2, dtype = "int64", values = { -2, 0 } }, message = "out of range" },
  },
})

return with_listed_classes(NAME, on_tensors)
