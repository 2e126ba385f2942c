-- A linear f and its pullback satisfy <f(x), dy> = <x, pullback(dy)>: exactly, on small integers.
local hop = require "hop"
local values = require "hop.check.values"

local function integers(shape)
  return hop.randint(-9, 10, shape, { dtype = "float64", device = "cpu" })
end

local function dot(a, b)
  assert.same(a.shape, b.shape)
  return (a * b):sum():item()
end

---Also holds the pullback, a linear function of dy, to have f as its own pullback.
local function assert_adjoint(f, x, label)
  local y, pullback = hop.vjp(f, x)
  local dy = integers(y.shape)
  local dx, second = hop.vjp(pullback, dy)
  assert.equal(dot(y, dy), dot(x, dx), label)
  assert.same(y:totable(), second(x):totable(), label)
end

---A call that suits `t`: a method's name and its arguments.
local function draw_call(random, t)
  local function either_end(index, length)
    return index - random(2) * length
  end
  local function bound()
    return random(3) > 0 and random(15) - 7 or nil
  end
  local calls = { { "flatten" }, { "clone" }, { "contiguous" }, { "flip" } }
  calls[#calls + 1] = { "unsqueeze", either_end(random(t.ndim + 1), t.ndim + 1) }
  local wider, axes = { 1 + random(2) }, {}
  for axis, length in ipairs(t.shape) do
    wider[axis + 1] = length == 1 and random(4) or -1
    table.insert(axes, random(axis) + 1, either_end(axis - 1, t.ndim))
  end
  calls[#calls + 1] = { "expand", wider }
  calls[#calls + 1] = { "permute", axes }
  if t.ndim > 0 then
    local axis = axes[1]
    local length, step = t:size(axis), ({ -3, -2, -1, 1, 2, 3, 2 ^ 62 })[random(8) + 1]
    calls[#calls + 1] = { "transpose", axis, axes[#axes] }
    calls[#calls + 1] = { "flip", { axis } }
    calls[#calls + 1] = { "slice", axis, bound(), bound(), step }
    calls[#calls + 1] = { "slice", axis, bound(), nil, step }
    if length > 0 then
      calls[#calls + 1] = { "select", axis, either_end(random(length), length) }
      calls[#calls + 1] = length == 1 and { "squeeze", axis } or { "reshape", { -1, length } }
    end
  end
  return calls[random(#calls) + 1]
end

local function apply(t, call)
  return t[call[1]](t, table.unpack(call, 2, 5))
end

describe("the pullback is the adjoint", function()
  before_each(function()
    hop.seed(1)
  end)

  it("of random chains of views", function()
    for seed = 1, 600 do
      local random, shape, chain = values.random(seed), {}, {}
      for axis = 1, random(4) do
        shape[axis] = 1 + random(7)
      end
      local x = integers(shape)
      local t = x
      for i = 1, 1 + random(5) do
        chain[i] = draw_call(random, t)
        t = apply(t, chain[i])
      end
      assert_adjoint(function(view)
        for _, call in ipairs(chain) do
          view = apply(view, call)
        end
        return view
      end, x, "seed " .. seed)
    end
  end)

  it("of index strings", function()
    for _, key in ipairs({ "1:3, ::2, -1", "..., None, ::-3", "-2", "4:1", "..." }) do
      assert_adjoint(function(t)
        return t[key]
      end, integers({ 4, 5, 7 }), key)
    end
  end)

  it("of a stepped slice at the greatest rank", function()
    assert_adjoint(function(t)
      return t:slice(1, nil, nil, -2)
    end, integers({ 2, 5, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3 }))
  end)
end)

describe("the pullback of a backward", function()
  local function second(backward, dy, ddx, ...)
    local _, pullback = hop.vjp(backward, hop.tensor(dy, { device = "cpu" }), ...)
    return pullback(hop.tensor(ddx, { device = "cpu" })):totable()
  end

  it("is its forward, with no padding value", function()
    local square, band = { { 1, 2 }, { 3, 4 } }, { k = { 0, 1 }, padding_value = 9 }
    assert.same(2, second(hop.trace_backward, 1, square, { 2, 2 }, { offset = 1 }))
    assert.same({ 0, 5 }, second(hop.pad_backward, { 1, 1 }, { 5 }, { { 1, 0 } }, { value = 9 }))
    assert.same(
      { 6, 6, 5 },
      second(hop.gather_backward, { 1, 1, 1 }, { 5, 6 }, { 1, -1, 0 }, { 2 })
    )
    assert.same(
      { { 3, 2 }, { 0, 4 } },
      second(hop.matrix_diag_backward, square, square, { 2, 2 }, band)
    )
    assert.same(
      { { 0, 2 }, { 1, 4 } },
      second(hop.matrix_diag_part_backward, square, square, { 2, 2 }, band)
    )
    assert.same({ { 0, 2 }, { 3, 0 } }, second(hop.matrix_set_diag_backward, square, square))
  end)

  it("is the mean over the ties, for amax", function()
    local x = hop.tensor({ { 1, 7, 7 }, { 5, 2, 3 } }, { device = "cpu" })
    local y, count = x:amax({ axes = 1, count = true })
    for _, counts in ipairs({ count, { 2, 1 } }) do
      local ddx = { { math.huge, 2, 4 }, { 8, 16, 32 } }
      assert.same({ 3, 8 }, second(hop.amax_backward, { 1, 1 }, ddx, x, y, counts, { axes = 1 }))
    end
  end)
end)
