-- The CPU's short cuts for indices, each against a way that does not take them.
local core = require "hop.core"
local expect = require "spec.support.expect"
local hop = require "hop"

local function draw(low, high, shape, dtype)
  return hop.randint(low, high, shape, { dtype = "int64", device = "cpu" }):to(dtype or "int64")
end

-- The same elements, with a gap after each.
local function spaced(t)
  return hop.stack({ t, t }, { axis = -1 }):select(-1, 0)
end

local function assert_same(expected, actual, what)
  assert.same(expected.shape, actual.shape)
  assert.is_nil(core.first_difference(actual, expected, 0, 0), what)
end

describe("on the CPU,", function()
  before_each(function()
    hop.seed(7)
  end)

  it("indices that pick single elements may count from the end, midway through a line", function()
    for _, dtype in ipairs({ "uint8", "float16", "float32", "float64", "int64" }) do
      for _, index_dtype in ipairs({ "int16", "int32", "int64" }) do
        for _, shape in ipairs({ { 1, 9000 }, { 301, 37 } }) do
          local x, values = draw(0, 9, { shape[1], 50 }, dtype), draw(0, 3, shape, dtype)
          local indices, what = draw(-2, 50, shape, index_dtype), dtype .. " by " .. index_dtype
          assert_same(x:take_along_axis(spaced(indices)), x:take_along_axis(indices), what)
          local sums = x:scatter(indices, values, { reduce = "sum" })
          assert_same(x:scatter(spaced(indices), values, { reduce = "sum" }), sums, what)
        end
      end
    end
  end)

  it("a bad index in a line is an error", function()
    local x = draw(0, 9, { 3, 50 }, "float32")
    for _, bad in ipairs({ 50, -51 }) do
      local indices, message = draw(0, 50, { 3, 50 }), ("index %d is out of range"):format(bad)
      indices["2, 40"] = bad
      expect.raises(message, hop.take_along_axis, x, indices)
      expect.raises(message, hop.scatter, x, indices, x, { reduce = "sum" })
      expect.raises(message, hop.bincount, indices, 50)
      expect.raises(message, hop.embedding_bag, draw(0, 9, { 50, 16 }, "float32"), indices)
    end
    expect.raises("index -1 is out of range", hop.bincount, draw(-1, 50, { 9000 }), 50)
  end)

  it("a few picks are added to their rows, and the other rows are kept", function()
    for _, dtype in ipairs({ "bfloat16", "float32", "float64" }) do
      for _, columns in ipairs({ 1, 5 }) do
        local x, indices = draw(0, 9, { 40, 700, columns }, dtype), draw(-4, 4, { 40, 6, 1 })
        local values = draw(1, 9, { 40, 6, columns }, dtype)
        local sums = hop.take_along_axis_backward(values, indices, x.shape, { axis = 1 })
        assert_same(x + sums, x:scatter(indices, values, { axis = 1, reduce = "sum" }), dtype)
      end
    end
  end)

  it("a bag adds up its rows where they lie", function()
    for _, case in ipairs({
      { "float32", 16, { 700, 3 } },
      { "bfloat16", 37, { 5, 3, 21 } },
      { "float16", 2100, { 3, 5 } },
      { "float64", 19, { 2, 9001 } },
    }) do
      local weight, bags = draw(-3, 4, { 30, case[2] }, case[1]), draw(-30, 30, case[3], "int32")
      local rows = weight:gather(bags)
      assert_same(rows:sum({ axes = -2 }), weight:embedding_bag(bags, { mode = "sum" }), case[1])
      assert_same(rows:mean({ axes = -2 }), weight:embedding_bag(spaced(bags)), case[1])
    end
  end)

  it("the gradient of overlapping maxima takes planes in turn", function()
    local x, options = draw(0, 99, { 2, 7, 9, 11 }, "float32"), { stride = 1, padding = 2 }
    local function gradient(given)
      local y, pullback = hop.vjp(function(t)
        return (t:max_pool(5, options))
      end, given)
      return pullback(y)
    end
    assert_same(gradient(x:to "float64"):to "float32", gradient(x))
  end)

  it("a signal's windows at a stride of 2 share vectors", function()
    for _, length in ipairs({ 40, 41, 40001 }) do
      local x = draw(0, 99, { 2, 3, length }, "float32")
      for size = 2, 4 do
        local windows = x:windows(2, size, 2)
        assert_same(windows:amax({ axes = -1 }), x:max_pool(size, { stride = 2 }))
        assert_same(windows:mean({ axes = -1 }), x:avg_pool(size, { stride = 2 }))
        local padded = { stride = 2, padding = 1, indices = true }
        assert_same(x:max_pool(size, padded), x:max_pool(size, { stride = 2, padding = 1 }))
      end
    end
  end)
end)
