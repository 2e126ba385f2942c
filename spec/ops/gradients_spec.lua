-- The gradients of arithmetic where a formula alone does not settle them.
local expect = require "spec.support.expect"
local hop = require "hop"
local tensors = require "spec.support.tensors"

local counting, of = tensors.counting, tensors.of
local NAN, INF = 0 / 0, math.huge

---The gradients of the sum of f's result.
local function gradients(f, ...)
  local y, pullback = hop.vjp(f, ...)
  return pullback(hop.ones(y.shape, { dtype = y.dtype }))
end

describe("the gradient", function()
  tensors.on_cpu_when_quick(setup, teardown)

  it("of abs is 0 at 0", function()
    expect.values({ -1, 0, 0, 1 }, gradients(hop.abs, hop.tensor({ -2, -0.0, 0, INF })))
  end)

  it("of an extreme is shared by a tie, and goes to both sides of a NaN", function()
    local a, b = hop.tensor({ 1, 2, 3, NAN }), hop.tensor({ 2, 2, 2, 2 })
    local da, db = gradients(hop.maximum, a, b)
    expect.values({ 0, 0.5, 1, 1 }, da)
    expect.values({ 1, 0.5, 0, 1 }, db)
    expect.values({ 1, 0.5, 0, 1 }, (gradients(hop.minimum, a, 2)))
  end)

  it("of pow is finite where the function is constant", function()
    local da, db = gradients(hop.pow, hop.tensor({ 0, 0, 0, 0 }), hop.tensor({ 0, 1, 2, 0.5 }))
    expect.values({ 0, 1, 0, INF }, da)
    expect.values({ 0, 0, 0, 0 }, db)
    expect.values({ 0, 0 }, (gradients(hop.pow, hop.tensor({ 0, 5 }), 0)))
    expect.values({ 0, 0, -INF }, select(2, gradients(hop.pow, 0, hop.tensor({ 0, 2, -1 }))))
  end)

  it("of pow takes a negative base, and an exponent of any dtype", function()
    local x = of("float64", { -2, 0 })
    expect.values({ 12, 0 }, (gradients(hop.pow, x, 3)))
    expect.values({ 12, 0 }, (gradients(hop.pow, x, of("uint8", { 3, 0 }))))
    local _, db = gradients(hop.pow, of("int32", { 3 }), of("float64", { 0 }))
    assert.near(math.log(3), db:at(0), 1e-15)
  end)

  it("of where does not let an infinity through to the other side", function()
    local _, pullback =
      hop.vjp(hop.where, of("bool", { true, false }), counting({ 2 }), counting({}))
    local none, da, db = pullback(hop.tensor({ INF, 3 }))
    assert.is_false(none)
    expect.values({ INF, 0 }, da)
    expect.values(3, db)
  end)

  it("has the shape and dtype of its input", function()
    local da, db =
      gradients(hop.mul, counting({ 2, 1 }, "bfloat16"), counting({ 1, 1, 3 }, "float64"))
    expect.values({ { 6 }, { 6 } }, da, "bfloat16")
    expect.values({ { { 3, 3, 3 } } }, db, "float64")
    expect.values({ 0, 0 }, (gradients(hop.add, counting({ 2 }), hop.empty({ 0, 1 }))))
  end)

  it("of a join is cut up, and skips integers", function()
    local _, pullback = hop.vjp(function(a, b)
      return hop.concat({ a, of("int32", { 7 }), b, a })
    end, counting({ 2 }, "float16"), counting({ 1 }))
    local da, db = pullback(counting({ 6 }))
    expect.values({ 6, 8 }, da, "float16")
    expect.values({ 4 }, db, "float32")
  end)

  it("of a mean divides by a count that float16 cannot hold", function()
    assert.equal(2 ^ -17, gradients(hop.mean, hop.ones({ 2 ^ 17 }, { dtype = "float16" })):at(0))
  end)
end)
