-- logsumexp: log(sum(exp(x))) along some axes.
local by_slice = require "hop.ops.reductions.by_slice"
local scalar = require "hop.ops.elementwise.scalar"

return by_slice({
  name = "logsumexp",
  options = { stats = false },
  samples = {
    { x = { 3, 4 }, axes = -1, keepdims = true },
    { x = { 3, 5, 2 }, axes = { 2, 0 } },
    { x = { 4, 6, within = { 200, 210 } }, axes = 0 },
    { x = {} },
    { x = { 2, 0 }, axes = 1 },
    { x = { 2, 1025 } },
  },
}, function(slice)
  local total = -math.huge -- the result so far, to which one element is added at a time
  for _, value in ipairs(slice) do
    total = scalar.logaddexp(total, value)
  end
  return total
end)
