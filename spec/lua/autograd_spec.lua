-- hop.vjp and what is built on it, against gradients worked by hand.
local expect = require "spec.support.expect"
local hop = require "hop"
local op = require "hop.op"
local tensors = require "spec.support.tensors"

local T, grad = hop.tensor, hop.grad

local function cube(x)
  return x * x * x
end

local function sum_of_squares(x)
  return (x * x):sum()
end

-- The tape is the same on every device, and each kernel is slow to make on some.
tensors.on_cpu(setup, teardown)

describe("hop.vjp", function()
  it("gives a gradient for each argument, as often as asked", function()
    local y, pullback = hop.vjp(function(a, b, indices, by)
      return (a * b):gather(indices) * by
    end, T({ 1, 2 }), T({ 3, 4 }), T({ 1, 1, 0 }, { dtype = "int32" }), 10, nil, T({ 5 }))
    expect.values({ 80.0, 80.0, 30.0 }, y)
    for _ = 1, 2 do
      local da, db, dindices, dby, dnil, dunused = pullback(T({ 1, 2, 4 }))
      expect.values({ 120.0, 120.0 }, da)
      expect.values({ 40.0, 60.0 }, db)
      assert.same({ false, false, false }, { dindices, dby, dnil })
      expect.values({ 0.0 }, dunused)
    end
  end)

  it("keeps apart the same tensor passed twice, and one closed over", function()
    local x = T(3)
    local _, pullback = hop.vjp(function(a, b)
      return a * b * b * x
    end, x, x)
    local da, db = pullback(T(1))
    assert.same({ 27, 54 }, { da:item(), db:item() })
  end)

  it("takes a dy for each result, in the same nest", function()
    local y, pullback, second, label = hop.vjp(function(x)
      return { twice = x * 2, rest = { x, hop.lt(x, 0) } }, x * x, "label"
    end, T(3))
    assert.same({ 6, 9, "label" }, { y.twice:item(), second:item(), label })
    assert.equal(2 + 10 + 600, pullback({ twice = T(1), rest = { T(10) } }, T(100)):item())
    assert.equal(6, pullback(nil, T(1)):item())
    expect.refusal("pullback", "place of dy 1.thrice", pullback, { thrice = T(1) })
    expect.refusal("pullback", "dy 1.twice must be a tensor, got 1", pullback, { twice = 1 }, T(1))
  end)

  it("refuses a dy that does not suit", function()
    local _, pullback = hop.vjp(cube, T({ 1, 2 }))
    expect.refusal("pullback", "must have shape [2], got [1]", pullback, T({ 1 }))
    expect.refusal("pullback", "dtype float32, got int64", pullback, hop.arange(2))
    expect.refusal("pullback", "must be a tensor, got nil", pullback)
    expect.refusal("pullback", "must be a tensor, got 1", pullback, 1)
    expect.refusal("pullback", "each result of f, 1, got 2", pullback, T({ 1, 2 }), T(1))
  end)

  it("gives gradients that can be written without harm to any other tensor", function()
    local dy = T({ 1, 2 })
    local da, db = select(2, hop.vjp(hop.add, dy, dy))(dy)
    da:fill(7)
    db:fill(8)
    assert.same({ { 7, 7 }, { 8, 8 }, { 1, 2 } }, { da:totable(), db:totable(), dy:totable() })
    expect.values({ 3.0, 4.0 }, grad(hop.sum)(dy):copy_from(T({ 3, 4 })))
  end)

  it("is not misled by tables that change after the call", function()
    local indices, options = { 0 }, { axis = 1 }
    local _, pullback = hop.vjp(hop.gather, hop.ones({ 2, 2 }), indices, options)
    indices[1], options.axis = 1, 0
    expect.values({ { 1.0, 0.0 }, { 2.0, 0.0 } }, (pullback(T({ { 1 }, { 2 } }))))
  end)

  it("shares amax's gradient by the count of the forward pass", function()
    local backward = spy.on(require("hop.autograd.rules").amax, "run_rule")
    finally(function()
      backward:revert()
    end)
    local y, pullback, count = hop.vjp(hop.amax, T({ 1, 7, 7 }))
    assert.same({ 7 }, { y:item(), count })
    expect.values({ 0.0, 0.5, 0.5 }, pullback(T(1)))
    assert.equal(2, backward.calls[1].refs[4][2]:item())
    assert.equal(2, select(3, hop.vjp(hop.amax, T({ 1, 7, 7 }), { count = true })):item())
  end)
end)

describe("hop.grad", function()
  it("follows nested tables, and passes further arguments and results on", function()
    local model = setmetatable({ layers = { { w = T(2) }, { w = T(3), steps = 4 } } }, {
      __call = function(self, x)
        return self.layers[1].w * self.layers[2].w * x
      end,
    })
    local value, gradient, absent, label = hop.value_and_grad(function(m, x, text)
      return m(x), nil, text
    end)(model, T(5), "label")
    assert.same(
      { 30, 15, 10 },
      { value:item(), gradient.layers[1].w:item(), gradient.layers[2].w:item() }
    )
    assert.same({ false, nil, "label" }, { gradient.layers[2].steps, absent, label })
  end)

  it("nests to the fourth order", function()
    local f, derivatives = cube, {}
    for order = 1, 4 do
      f = grad(f)
      derivatives[order] = f(T(2)):item()
    end
    assert.same({ 12, 12, 6, 0 }, derivatives)
  end)

  it("does not confuse an inner variable with an outer one", function()
    local function outer(combine)
      return grad(function(x)
        return x * grad(function(y)
          return combine(x, y)
        end)(x)
      end)(T(3)):item()
    end
    assert.equal(1, outer(hop.add)) -- x * 1
    assert.equal(6, outer(hop.mul)) -- x * x
    assert.equal(0, outer(cube)) -- x * 0
  end)

  it("differentiates a pullback that was made earlier, by its dy", function()
    local _, pullback = hop.vjp(cube, T(2))
    assert.equal(12, grad(pullback)(T(5)):item())
  end)

  it("stops at stop_gradient, at every level, and at integers", function()
    local function f(x)
      return x * x * x:stop_gradient() + hop.stop_gradient({ x })[1] + x:to("int32"):to "float32"
    end
    assert.same({ 18, 6 }, { grad(f)(T(3)):item(), grad(grad(f))(T(3)):item() })
  end)

  it("goes back through casts, and sums many 16-bit gradients without stalling", function()
    local gradient = grad(function(x)
      local total = T(0)
      for _ = 1, 1024 do
        total = total + x:to "float64"
      end
      return total
    end)(T(1, { dtype = "bfloat16" }))
    expect.values(1024.0, gradient, "bfloat16")
  end)

  it("goes back between devices", function()
    local there = hop.devices()[#hop.devices()]
    local gradient = grad(function(x)
      return x:to(there):trace()
    end)(hop.ones({ 1, 2 }))
    expect.values({ { 1.0, 0.0 } }, gradient)
    assert.equal("cpu", gradient.device)
  end)

  it("takes a chain of 100,000 ops", function()
    local gradient = grad(function(x)
      local y = x
      for _ = 1, 50000 do
        y = y:flatten() + x
      end
      return y
    end)(T({ 1 }))
    expect.values({ 50001.0 }, gradient)
  end)

  it("refuses what has no gradient", function()
    local loop = { T(1) }
    loop.again = loop
    expect.refuses("grad", "f must be a function, got 3", 3)
    expect.refuses("grad", "takes only f", cube, T(1))
    expect.refusal("grad", "float scalar, got float32 of shape [2]", grad(cube), T({ 1, 2 }))
    expect.refusal("grad", "float scalar, got bool", grad(hop.isnan), T(1))
    expect.refusal("grad", "must return a tensor, got 1.5", grad(hop.item), T(1.5))
    expect.refusal("grad", "hold a float tensor, got int64", grad(cube), hop.arange(1))
    expect.refusal("grad", "hold a float tensor, got 2", grad(cube), 2)
    expect.refusal("grad", "argument 1.again is a table that holds itself", grad(cube), loop)
    expect.refuses("stop_gradient", "must be a tensor, got 2", 2)
  end)
end)

describe("a tensor being differentiated", function()
  for _, case in ipairs({
    { "fill", "x:fill(0)" },
    { "fill", 'x["0"] = 1' },
    { "copy_from", "(x * 2):flip():copy_from(other)" },
    { "copy_from", "other:copy_from(x)" },
    { "copy_from", 'other["..."] = x' },
    { "as_strided", "x:as_strided({ 1 }, { 1 })" },
    { "neg", "hop.neg(x, { out = other })" },
    { "neg", "hop.neg(other, { out = x })" },
    { "amax", 'hop.amax(other, { count = true, out = { x["0"], hop.arange(1)["0"] } })' },
  }) do
    it("refuses " .. case[2], function()
      local x, other = T({ 1, 2 }), T({ 3, 4 })
      local f =
        assert(load("local x = ...; " .. case[2], "=case", "t", { hop = hop, other = other }))
      expect.refusal(case[1], "being differentiated", hop.vjp, f, x)
      assert.same({ { 1, 2 }, { 3, 4 } }, { x:totable(), other:totable() })
    end)
  end

  it("can be printed and read, beside others that can be written", function()
    local x = T({ 1, 2 })
    local gradient = grad(function(t)
      assert.equal(tostring(x), tostring(t))
      return (t * hop.empty({ 2 }):fill(t:at(1))):sum()
    end)(x)
    expect.values({ 2.0, 2.0 }, gradient)
  end)

  it("may not be changed, through any view, while a pullback needs it", function()
    local x = T({ 1, 2 })
    local _, needs_x = hop.vjp(sum_of_squares, x)
    local y, needs_y = hop.vjp(hop.exp, x)
    local _, needs_neither = hop.vjp(hop.sum, x)
    x["::-1"]["0"] = 5
    expect.refusal("mul", "a was changed", needs_x, T(1))
    expect.values({ 1.0, 1.0 }, needs_neither(T(1)))
    needs_y(x)
    hop.neg(x, { out = y })
    expect.refusal("exp", "the result was changed", needs_y, x)
  end)

  it("may not be changed through another handle and then used", function()
    expect.refusal(
      "sum",
      "x was changed through another handle",
      grad(function(t)
        local y = t * 2
        y:stop_gradient():fill(0)
        return y:sum()
      end),
      T({ 1, 2 })
    )
  end)

  it("may be freed, and its storage goes with the pullback", function()
    local before = expect.live_bytes()
    do
      local x = T({ 1, 2 })
      local y, pullback = hop.vjp(function(t)
        local square <close> = t * t
        t:free()
        return sum_of_squares(square)
      end, x)
      x:free()
      y:free()
      collectgarbage()
      expect.values({ 4.0, 32.0 }, pullback(T(1)))
    end
    assert.equal(before, expect.live_bytes())
  end)

  it("is not kept by a pullback that does not need it", function()
    local before = expect.live_bytes()
    local pullback = select(
      2,
      hop.vjp(function(x)
        return (x + 1):flip():sum()
      end, hop.ones({ 1000 }))
    )
    assert.equal(before, expect.live_bytes())
    assert.equal(1000, pullback(T(1)):sum():item())
  end)

  it("is an ordinary tensor after an error in f, which passes through as it is", function()
    local escaped, fault = nil, {}
    local _, caught = pcall(hop.vjp, function(x)
      escaped = x * 2
      error(fault)
    end, T(1))
    assert.equal(fault, caught)
    assert.is_false(op.differentiating())
    assert.equal(
      4,
      grad(function(x)
        assert.is_false(pcall(grad(error), x))
        assert.is_true(op.differentiating())
        return x * escaped:fill(4)
      end)(T(1)):item()
    )
  end)

  it("stays so while its coroutine waits", function()
    local function start(x)
      local resume = coroutine.wrap(grad(function(t)
        coroutine.yield()
        return cube(t)
      end))
      resume(T(x))
      return resume
    end
    local first, second = start(1), start(2)
    assert.same({ 3, 12 }, { first():item(), second():item() })
    start(3) -- and never finish
    collectgarbage()
    assert.is_false(op.differentiating())
  end)

  it("affects no other coroutine while its own waits", function()
    local captured
    local resume = coroutine.wrap(grad(function(t)
      return coroutine.yield(t)
    end))
    local tracked = resume(T(3))
    assert.is_false(op.differentiating())
    assert.error_matches(function()
      hop.compile(hop.item)(T(1))
    end, "inside a compiled function")

    -- What the others do with its tensors is still recorded, compiled or not.
    local scaled = hop.compile(function(x)
      return x * captured
    end)
    captured = T(2)
    local y = scaled(tracked)
    assert.equal(2, scaled(T(1)):item())
    captured = tracked
    y = y + scaled(T(5)) + hop.compile(function()
      return tracked * 10
    end)()
    assert.equal(2 + 5 + 10, resume(y):item())
  end)
end)

describe("a pullback", function()
  it("tells apart results whose keys are shown alike", function()
    local stem = ("block."):rep(20)
    for _, keys in ipairs({
      { stem .. "q", stem .. "k" },
      { {}, {} },
      { print, next },
      { 0.1, 0.1 + 2 ^ -56 },
    }) do
      local _, pullback = hop.vjp(function(x)
        return { [keys[1]] = x * 2, [keys[2]] = x * 3 }
      end, T(1))
      assert.equal(32, pullback({ [keys[1]] = T(1), [keys[2]] = T(10) }):item())
      assert.equal(2, pullback({ [keys[1]] = T(1) }):item())
    end
    local _, pullback = hop.vjp(function(x)
      return { [stem .. "q"] = x }
    end, T(1))
    expect.refusal("pullback", "no float result", pullback, { [stem .. "k"] = T(1) })
  end)
end)

describe("an assignment to an argument's table", function()
  local function step(model)
    model.steps, model.stale, model.last = model.steps + 1, nil, model.layer
    model.layer.mean = model.layer.mean + model.layer.w:stop_gradient()
    return cube(model.layer.w)
  end

  for name, call in pairs({
    grad = grad(step),
    vjp = function(model)
      return select(2, hop.vjp(step, model))(T(1))
    end,
  }) do
    it("takes effect under " .. name, function()
      local w = T(2)
      local model = { steps = 0, stale = true, layer = { w = w, mean = T(0) } }
      for count = 1, 3 do
        assert.equal(12, call(model).layer.w:item())
        assert.same({ count, 2 * count }, { model.steps, model.layer.mean:item() })
      end
      assert.is_nil(model.stale)
      assert.equal(model.layer, model.last)
      assert.equal(w, model.layer.w)
    end)
  end

  it("raises where two routes to one table would lose it", function()
    local shared = { w = T(1), uses = 0 }
    local f = grad(function(model)
      model.a.uses = model.a.uses + 1
      model.b.uses = model.b.uses + 1
      return model.a.w * model.b.w
    end)
    expect.refusal("grad", 'the field "uses"', f, { a = shared, b = shared })
  end)
end)
