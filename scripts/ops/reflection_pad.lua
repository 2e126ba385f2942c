-- reflection_pad(x, pads) mirrors x at its edges. Each axis has a { before, after }, as in hop.pad.
local hop = require "hop"

local function padded(shape, pads)
  local grown = {}
  for i = 1, math.max(#shape, #pads, 1) do
    local n, a, b = shape[i], table.unpack(pads[i] or {})
    if not (n and b) or math.min(a, b) < 0 or math.max(a, b) >= math.max(n, 1) then
      error(("reflection_pad: axis %d needs two pads, from 0 to below its length"):format(i - 1), 0)
    end
    grown[i] = a + n + b
  end
  return grown
end

-- The kernels see planes of h by w elements, which grow to H by W. A thread writes 16 bytes.
local function on_planes(name, source)
  local args = { "in from", "out to", "divisor h", "divisor w", "divisor H", "divisor W" }
  args[7], args[8] = "index top", "index left"
  local function launch(_, to)
    return math.ceil(to:numel() * to.itemsize / (16 * 256))
  end
  local kernel = hop.kernel({ name = name, args = args, launch = launch, source = source })
  return function(from, shape, small, pads)
    local to, n = hop.empty(shape, { dtype = from.dtype, device = from.device }), #pads
    local h, w, y, x = n > 1 and small[n - 1] or 1, small[n], pads[n - 1] or { 0, 0 }, pads[n]
    return kernel(from, to, h, w, y[1] + h + y[2], x[1] + w + x[2], y[1], x[1])
  end
end

local FORWARD = [[
  auto mirror = [](Index i, Index n) { return i < 0 ? -i : i < n ? i : 2 * (n - 1) - i; };
  Lanes<to_type, to.LANES> values;
  UNROLLED (k, to.LANES) {
    Index i = thread_index() * to.LANES + k;
    values[k] = from[(i / W / H * h + mirror(i / W % H - top, h)) * w + mirror(i % W - left, w)];
  }
  to.store(thread_index() * to.LANES, values);
]]
-- Each element sums its own place and its images, so nothing needs clearing or an atomic.
local BACKWARD = [=[
  auto places = [](Index i, Index pad, Index n, Index N) { // negative where there is no image
    Index far = pad + 2 * (n - 1) - i;
    return Lanes<Index, 3>{pad + i, i > 0 ? pad - i : -1, i < n - 1 && far < N ? far : -1};
  };
  Lanes<to_type, to.LANES> sums = {};
  UNROLLED (k, to.LANES) {
    Index i = thread_index() * to.LANES + k;
    auto rows = places(i / w % h, top, h, H), columns = places(i % w, left, w, W);
    UNROLLED (r, 3) if (r == 0 || rows[r] >= 0)
      UNROLLED (c, 3) if (c == 0 || columns[c] >= 0)
        sums[k] += from[(i / w / h * H + rows[r]) * W + columns[c]];
  }
  to.store(thread_index() * to.LANES, sums);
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
      applicable = function(x, pads) -- when only the last two axes grow
        local n, grown = #pads - 2, padded(x.shape, pads)
        return n < 1 or table.concat(grown, " ", 1, n) == table.concat(x.shape, " ", 1, n)
      end,
      forward = function(x, pads)
        return pad(x, padded(x.shape, pads), x.shape, pads)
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
    { x = { 3, 0, 4 }, pads = { { 0, 0 }, { 0, 0 }, { 1, 1 } } },
    { x = { 3, 2, 4 }, pads = { { 1, 2 }, { 1, 0 }, { 0, 3 } } },
  },
  errors = { { x = { 3 }, pads = { { 1, 3 } }, message = "axis 0 needs two pads" } },
})
