local draw = require "spec.support.draw"
local expect = require "spec.support.expect"
local hop = require "hop"
local properties = require "spec.support.properties"
local tensors = require "spec.support.tensors"

local LOG_2, LOG_4 = math.log(2), math.log(4)

local function classes(list)
  return tensors.of("int64", list)
end

describe("cross_entropy", function()
  -- Each row's probabilities are 1/2, 1/4 and 1/4.
  local function scores(rows)
    return hop.tensor({ LOG_2, 0, 0 }):expand({ rows, 3 })
  end

  it("takes its classes as Lua's integers, in the backward too", function()
    hop.assert_close(scores(2):cross_entropy({ 0, 2 }), hop.tensor(1.5 * LOG_2))
    local dx = hop.grad(hop.cross_entropy)(scores(2), { 0, 2 })
    hop.assert_close(dx, hop.tensor({ { -2, 1, 1 }, { 2, 1, -3 } }) / 8)
    expect.refuses("cross_entropy", "target", scores(1), { 0.5 })
  end)

  it("reduces as it is told", function()
    local x, target = scores(2), classes({ 0, 2 })
    hop.assert_close(x:cross_entropy(target, { reduction = "none" }), hop.tensor({ LOG_2, LOG_4 }))
    hop.assert_close(x:cross_entropy(target, { reduction = "sum" }), hop.tensor(3 * LOG_2))
    hop.assert_close(x:cross_entropy(target), hop.tensor(1.5 * LOG_2))
  end)

  it("divides by the weights of the classes, but by the count of probabilities", function()
    local o = { weight = hop.tensor({ 3, 9, 1 }) }
    hop.assert_close(scores(2):cross_entropy(classes({ 0, 2 }), o), hop.tensor(5 * LOG_2 / 4))
    local chances = hop.tensor({ { 1, 0, 0 }, { 0, 0, 1 } })
    hop.assert_close(scores(2):cross_entropy(chances, o), hop.tensor(5 * LOG_2 / 2))
  end)

  it("leaves an ignored row out of the smoothing and the gradient, whatever it holds", function()
    local x = hop.tensor({ { LOG_2, 0, 0 }, { 0 / 0, math.huge, 0 } })
    local loss, pullback = hop.vjp(function(v)
      return v:cross_entropy(classes({ 0, -100 }), { label_smoothing = 0.75 })
    end, x)
    hop.assert_close(loss, hop.tensor(1.5 * LOG_2))
    hop.assert_close(pullback(hop.tensor(1)), hop.zeros({ 2, 3 }))
  end)

  it("is NaN when every row is ignored", function()
    expect.values(0 / 0, scores(2):cross_entropy(classes({ 1, 1 }), { ignore_index = 1 }))
  end)

  it("takes masked classes and a large common offset", function()
    local x = hop.tensor({ { 1e7, -math.huge, 1e7 } })
    hop.assert_close(x:cross_entropy(classes({ 0 })), hop.tensor(LOG_2))
    expect.values(math.huge, x:cross_entropy(classes({ 1 })))
  end)

  it("has an exact gradient beside a large common offset", function()
    local gradient =
      hop.grad(hop.cross_entropy)(hop.tensor({ { 1e7, -math.huge, 1e7 } }), classes({ 0 }))
    hop.assert_close(gradient, hop.tensor({ { -0.5, 0, 0.5 } }))
  end)

  it("never looks up the weight of an ignored class", function()
    local x, o = hop.tensor({ { 1, 2 }, { 9, -9 }, { 0, 3 } }), { label_smoothing = 0.2 }
    o.weight = hop.tensor({ 1, 3 })
    hop.assert_close(x:cross_entropy(classes({ 1, -100, 0 }), o), hop.tensor(0.9338593867))
  end)

  it("keeps for its pullback far less than the probabilities", function()
    local x, target = hop.zeros({ 2, 4096 }), classes({ 0, 1 })
    local before = expect.live_bytes()
    local _, pullback = hop.vjp(hop.cross_entropy, x, target)
    assert.is_true(expect.live_bytes() - before < 4096)
    assert.near(1 / 8192, pullback(hop.tensor(1)):at(0, 1), 1e-9)
  end)

  it("takes its weight for a constant", function()
    local gradient = hop.grad(function(weight)
      return scores(2):cross_entropy(classes({ 0, 2 }), { weight = weight })
    end)
    expect.values({ 0, 0, 0 }, gradient(hop.tensor({ 3, 9, 1 })))
  end)

  it("names a class that is out of range, compiled or not", function()
    for _, class in ipairs({ 3, -1, -3, -2 ^ 40 }) do
      local message = ("index %d is out of range"):format(class)
      expect.refuses("cross_entropy", message, scores(2), classes({ 0, class }))
      local compiled = hop.compile(hop.cross_entropy)
      expect.refusal("cross_entropy", message, compiled, scores(2), classes({ 0, class }))
    end
  end)

  it("finds, ignores and checks the classes of a vocabulary", function()
    local x = hop.zeros({ 2, 5000 })
    x["0, 4999"]:fill(math.log(4999))
    hop.assert_close(x:cross_entropy(classes({ 4999, -100 })), hop.tensor(LOG_2))
    expect.refuses("cross_entropy", "index 5000 is out of range", x, classes({ 0, 5000 }))
  end)

  it("refuses a weight that does not suit", function()
    local x, target = scores(2), classes({ 0, 1 })
    expect.refuses("cross_entropy", "weight must have shape [3]", x, target, { weight = x })
    expect.refuses("cross_entropy", "weight must be a tensor", x, target, { weight = { 1, 1, 1 } })
    local weight = hop.ones({ 3 })
    expect.refuses(
      "cross_entropy",
      "out overlaps weight",
      x,
      target,
      { weight = weight, out = weight["0"] }
    )
  end)
end)

properties.hold("cross_entropy", function(random)
  local x = draw.shape(random, { rank = 2, length = 1 })
  local target = { table.unpack(x) }
  if random(3) == 0 then
    target.within = { 0, 1 }
  else
    table.remove(target, 2)
    target.dtype, target.among = "int64", { 0, x[2] - 1, random(x[2]) }
  end
  return {
    x = x,
    target = target,
    weight = draw.one_of(random, nil, { x[2], within = { 0.5, 2 } }),
    label_smoothing = draw.one_of(random, nil, 0.25),
    reduction = draw.one_of(random, nil, "sum", "none"),
  }
end)
