-- multilabel_margin_loss on a GPU, for a few classes. The formula takes six launches, which is most
-- of the time of a small call.
local core = require "hop.core"
local hop = require "hop"
local values = require "hop.values"

local WAVES = 4

-- A wave has a row, and each of its threads compares a class with all that are listed.
local losses = hop.kernel({
  name = "multilabel_margin_loss",
  args = { "in x", "in target", "out y", "limit classes" },
  launch = function(x, _, y)
    return math.ceil(y:numel() / WAVES), WAVES * core.device_properties(x.device).wave_size
  end,
  source = [[
    Index row = thread_index() / WAVE, first = row * classes, own = threadIdx.x % WAVE;
    if (row >= y.numel) return;
    x_type score = x[first + own], sum = 0;
    auto given = own < classes ? target[first + own] : -1;
    int entry = given == -1 ? -1 : classes.check(given);
    x_type listed_score = x[first + entry];
    bool is_listed = false;
    for (int i = 0; i < classes; i++) {
      int listed = wave_exchange(entry, own ^ i);
      x_type excess = score - wave_exchange(listed_score, own ^ i) + 1;
      if (listed < 0) break;
      is_listed |= listed == own;
      sum += excess < 0 ? 0 : excess;
    }
    sum = wave_sum(is_listed || own >= classes ? 0 : sum);
    if (own == 0) y[row] = sum / (Index)classes;
  ]],
})

return {
  ---A mean or a sum of 16-bit losses would round twice.
  applicable = function(x, target, o)
    return values.is_float(x)
      and (x.itemsize > 2 or o.reduction == "none")
      and x.ndim == 2
      and hop.is_tensor(target)
      and target.dtype == "int64"
      and target.ndim == 2
      and target:size(0) == x:size(0)
      and target:size(1) == x:size(1)
      and x:numel() > 0
      and x:size(0) < 2 ^ 24
      and x:size(1) <= 32 -- the least size of a wave
      and (o.reduction == "none" or o.reduction == "sum" or o.reduction == "mean")
  end,
  forward = function(x, target, o)
    local each = losses(x, target, { x:size(0) }, x:size(1))
    return o.reduction == "none" and each or each[o.reduction](each)
  end,
}
