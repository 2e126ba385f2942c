-- reflection_pad(x, pads) mirrors x at its edges. Each axis has a { before, after }, as in hop.pad.
local hop = require "hop"

local function padded(shape, pads)
  local grown = {}
  for i = 1, math.max(#shape, #pads, 1) do
    local n, a, b = shape[i], table.unpack(pads[i] or {})
    if not (n and b) or a < 0 or b < 0 or a + b > 0 and (a >= n or b >= n) then
      error(("reflection_pad: axis %d needs two pads, from 0 to below its length"):format(i - 1), 0)
    end
    grown[i] = a + n + b
  end
  return grown
end

-- The kernels see planes of h by w elements, which grow to H by W.
local function on_planes(name, source)
  local args = { "in from", "out to", "divisor h", "divisor w", "divisor H", "divisor W" }
  args[7], args[8] = "index top", "index left"
  local function elements(_, to)
    return to:numel()
  end
  local kernel = hop.kernel({ name = name, args = args, elements = elements, source = source })
  return function(from, shape, small, pads)
    local h, y = #pads > 1 and small[#pads - 1] or 1, pads[#pads - 1] or { 0, 0 }
    local w, x = small[#pads], pads[#pads]
    return kernel(from, shape, h, w, y[1] + h + y[2], x[1] + w + x[2], y[1], x[1])
  end
end

local FORWARD = [[
  auto mirror = [](Index i, Index n) { return i < 0 ? -i : i < n ? i : 2 * (n - 1) - i; };
  Lanes<to_type, LANES> values;
  UNROLLED (k, LANES) {
    Index i = thread_index() * LANES + k;
    values[k] = from[(i / W / H * h + mirror(i / W % H - top, h)) * w + mirror(i % W - left, w)];
  }
  to.store(thread_index() * LANES, values);
]]
-- Each element sums its own place and its images, so nothing needs clearing or an atomic.
local BACKWARD = [=[
  auto places = [](Index i, Index pad, Index n, Index N) { // negative where there is no image
    Index far = pad + 2 * (n - 1) - i;
    return Lanes<Index, 3>{pad + i, i > 0 ? pad - i : -1, i < n - 1 && far < N ? far : -1};
  };
  Lanes<to_type, LANES> sums = {};
  UNROLLED (k, LANES) {
    Index i = thread_index() * LANES + k;
    auto rows = places(i / w % h, top, h, H), columns = places(i % w, left, w, W);
    UNROLLED (r, 3) if (r == 0 || rows[r] >= 0)
      UNROLLED (c, 3) if (c == 0 || columns[c] >= 0)
        sums[k] += from[(i / w / h * H + rows[r]) * W + columns[c]];
  }
  to.store(thread_index() * LANES, sums);
]=]
local pad, fold = on_planes("reflection_pad", FORWARD), on_planes("reflection_fold", BACKWARD)

local function by_gathers(x, pads)
  for axis, length in ipairs(padded(x.shape, pads)) do
    local last, i = x.shape[axis] - 1, hop.arange(length, { device = x.device }) - pads[axis][1]
    x = x:gather(last - (last - i:abs()):abs(), { axis = axis - 1 })
  end
  return x
end

return hop.op({
  name = "reflection_pad",
  inputs = { "x", "pads" },
  constants = { pads = true },
  kernels = {
    {
      applicable = function(_, pads) -- when only the last two axes grow
        local fits = true
        for i = 1, #pads - 2 do
          fits = fits and pads[i][1] == 0 and pads[i][2] == 0
        end
        return fits
      end,
      forward = function(x, pads)
        local shape = x.shape
        return pad(x, padded(shape, pads), shape, pads)
      end,
      backward = function(dy, saved)
        return fold(dy, saved.inputs[1].shape, saved.inputs[1].shape, saved.inputs[2])
      end,
    },
  },
  forward = by_gathers,
  backward = function(dy, saved)
    return select(2, hop.vjp(by_gathers, saved.inputs[1], saved.inputs[2]))(dy)
  end,
  reference = by_gathers,
  samples = {
    { x = { 5 }, pads = { { 2, 4 } } },
    { x = { 2, 3, 30 }, pads = { { 0, 0 }, { 2, 2 }, { 1, 3 } } },
    { x = { 3, 2, 4 }, pads = { { 1, 2 }, { 1, 0 }, { 0, 3 } } },
  },
  errors = { { x = { 3 }, pads = { { 1, 3 } }, message = "axis 0 needs two pads" } },
})
