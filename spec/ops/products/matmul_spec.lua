local draw = require "spec.support.draw"
local expect = require "spec.support.expect"
local hop = require "hop"
local host = require "spec.support.host"
local placement = require "spec.gpu.placement"
local properties = require "spec.support.properties"

local function tensor(values, dtype)
  return hop.tensor(values, { dtype = dtype })
end

---Small integers, whose products every dtype sums exactly.
local function integers(shape, dtype, layout)
  local values = hop.randint(-3, 4, shape, { dtype = "int32" })
  local view = placement.empty(shape, layout or {}, dtype, hop.device())
  if layout and layout.repeats then
    view["0"] = values["0"]
    return view
  end
  return view:copy_from(values)
end

local function by_definition(a, b)
  a, b = a:to("cpu"):to "float64", b:to("cpu"):to "float64"
  return (a:unsqueeze(-1) * b:unsqueeze(-3)):sum({ axes = -2 })
end

describe("matmul", function()
  local a, b = tensor({ { 1, 2, 3 }, { 4, 5, 6 } }), tensor({ { 1, 0 }, { 0, 1 }, { 2, -1 } })

  it("multiplies matrices and vectors", function()
    expect.values({ { 7, -1 }, { 16, -1 } }, a:matmul(b))
    expect.values({ 14, 32 }, a:matmul(a["0"]))
    expect.values({ 7, -1 }, a["0"]:matmul(b))
    expect.values(32, a["0"]:matmul(a["1"]))
  end)

  it("takes a matrix that is repeated by a stride of 0", function()
    local repeated = tensor({ { 1, 2 }, { 3, 4 } }):expand({ 2, 2, 2 })
    local y = repeated:matmul(tensor({ { { 1, 0 }, { 0, 1 } }, { { 5, 6 }, { 7, 8 } } }))
    expect.values({ { { 1, 2 }, { 3, 4 } }, { { 19, 22 }, { 43, 50 } } }, y)
  end)

  it("writes zeros where there is nothing to sum", function()
    local out = hop.full({ 2, 3 }, 7)
    hop.matmul(hop.empty({ 2, 0 }), hop.empty({ 0, 3 }), { out = out })
    expect.values({ { 0, 0, 0 }, { 0, 0, 0 } }, out)
  end)

  for _, side in ipairs({ 1, 5 }) do
    local function filled(terms, left, right, dtype)
      local y = hop.matmul(
        hop.full({ side, terms }, left, { dtype = dtype }),
        hop.full({ terms, side }, right, { dtype = dtype })
      )
      assert.equal(dtype, y.dtype)
      return y:at(-1, -1)
    end

    it("sums 16-bit floats in float32, with " .. side .. " rows", function()
      assert.equal(1024, filled(1024, 1, 1, "bfloat16"))
    end)

    it("keeps all the digits of float32, with " .. side .. " rows", function()
      assert.equal(8 + 2 ^ -17, filled(8, 1 + 2 ^ -20, 1, "float32"))
    end)

    it("wraps integers around, with " .. side .. " rows", function()
      assert.equal(3 * 100 * 2 - 512, filled(3, 100, 2, "int8"))
    end)
  end

  it("rounds the gradient of a shared matrix once", function()
    local rows = tensor({ { { 256 } }, { { 1 } }, { { 1 } } }, "bfloat16")
    local _, pullback = hop.vjp(hop.matmul, rows, tensor({ { 1 } }, "bfloat16"))
    local _, gradient = pullback(hop.ones({ 3, 1, 1 }, { dtype = "bfloat16" }))
    expect.values({ { 258 } }, gradient)
  end)

  it("differentiates twice", function()
    local function cubed(x, y)
      return x:matmul(y):matmul(x)
    end
    local float64 = { dtype = "float64", device = "cpu" }
    local inputs = { hop.randn({ 2, 3, 4 }, float64), hop.randn({ 4, 3 }, float64) }
    assert(hop.gradcheck(cubed, inputs, { order = 2 }))
  end)

  it("takes the most dimensions", function()
    local x, y = { 2, 1, 2, 1, 2, 1, 2, 3 }, { 2, 1, 2, 1, 2, 3, 2 }
    local compiled = hop.compile(hop.matmul)(hop.ones(x), hop.ones(y))
    assert.equal(3 * 2 ^ 8, compiled:sum():item())
  end)

  it("fuses a few rows with their neighbours", function()
    local core = require "hop.core"
    local layer = hop.compile(function(x, weight)
      return (2 * x):matmul(weight:to "float32")
    end)
    local x, weight = hop.ones({ 4, 8 }), hop.ones({ 8, 16 }, { dtype = "bfloat16" })
    local before = core.launches()
    local y = layer(x, weight)
    assert.equal(1, core.launches() - before)
    assert.equal(16, y:at(3, 15))
  end)

  it("refuses bool, two dtypes and more work than can be counted", function()
    expect.refuses("matmul", "a must hold numbers", a:gt(1), b:gt(1))
    expect.refuses("matmul", "b must have dtype float32, got float16", a, b:to "float16")
    local wide = hop.ones({ 1, 1 }):expand({ 1000, 2 ^ 45 })
    expect.refuses("matmul", "the work is too large", wide, wide:transpose(0, 1))
  end)
end)

describe("matmul of large views", function()
  local TURNED, HEADS = { order = { 1, 0 } }, { order = { 0, 2, 1, 3 } }
  local CASES = {
    { "several tiles and panels", { 261, 130 }, { 130, 133 } },
    { "transposed factors", { 70, 131 }, { 131, 67 }, a = TURNED, b = TURNED },
    { "a tall transposed matrix", { 101, 300 }, { 300, 9 }, a = TURNED },
    { "several blocks of columns", { 7, 20 }, { 20, 300 } },
    { "more terms than one call takes", { 5, 3100 }, { 3100, 6 }, b = TURNED },
    { "a few rows of long columns", { 2, 203 }, { 203, 2101 } },
    { "a few rows of long rows", { 3, 1103 }, { 1103, 41 }, b = TURNED },
    { "a transposed out", { 9, 7 }, { 7, 66 }, out = TURNED },
    { "rows with gaps", { 9, 7 }, { 7, 6 }, a = { gap = 3 }, b = { gap = 1 }, out = { gap = 2 } },
    { "steps and flips", { 3, 9, 7 }, { 7, 6 }, a = { step = 2 }, b = { step = -1 } },
    { "a stepped out", { 3, 9, 7 }, { 3, 7, 6 }, out = { step = 2 } },
    { "one term", { 2, 9, 1 }, { 2, 1, 6 } },
    { "rows of several matrices", { 3, 2, 7 }, { 7, 6 }, a = { order = { 1, 0, 2 } } },
    { "one matrix on each side", { 3, 5, 7 }, { 7, 6 }, a = { repeats = 0 } },
    { "one left matrix", { 5, 7 }, { 4, 7, 2 } },
    { "heads", { 2, 3, 5, 7 }, { 2, 3, 7, 6 }, a = HEADS, b = HEADS, out = HEADS },
    { "batches that cross", { 3, 1, 5, 7 }, { 1, 2, 7, 6 } },
  }
  local DTYPES = { "float32", "bfloat16", "float64", "int16" }

  for _, case in ipairs(CASES) do
    it("takes " .. case[1], function()
      -- On the test runtime, spec/gpu/ has the dtypes and the tiles.
      for _, dtype in ipairs(host.quick and { "float32" } or DTYPES) do
        local a, b = integers(case[2], dtype, case.a), integers(case[3], dtype, case.b)
        local expected = by_definition(a, b):to(dtype)
        local out = placement.empty(expected.shape, case.out or {}, dtype, hop.device())
        assert.is_true(hop.equal(expected, hop.matmul(a, b, { out = out }):to "cpu"), dtype)
        if #case[3] == 2 and not host.quick then
          local bias = integers({ case[3][2] }, dtype)
          hop.compile(hop.linear)(a, b:transpose(0, 1), bias, { out = out })
          expected = (by_definition(a, b) + bias:to "cpu"):to(dtype)
          assert.is_true(hop.equal(expected, out:to "cpu"), dtype)
        end
      end
    end)
  end
end)

describe("linear", function()
  it("multiplies by the transposed weight, and adds the bias", function()
    local x, weight = tensor({ { 1, 2, 3 } }), tensor({ { 1, 0, 1 }, { 0, 2, 0 } })
    expect.values({ { 4, 4 } }, x:linear(weight))
    expect.values({ { 14, 24 } }, x:linear(weight, tensor({ 10, 20 })))
  end)

  it("adds the bias before it rounds", function()
    for _, side in ipairs({ 1, 5 }) do
      local x = tensor({ { 256, 1 } }, "bfloat16"):expand({ side, 2 }):contiguous()
      local ones = hop.ones({ side, 2 }, { dtype = "bfloat16" })
      assert.equal(258, x:linear(ones, ones[":, 0"]):at(-1, -1))
    end
  end)
end)

properties.hold("matmul", function(random)
  local batch = {}
  for axis = 1, random(4) do
    batch[axis] = 1 + random(3)
  end
  local function side()
    return random(20) == 0 and 0 or 1 + random(9)
  end
  local a, b, terms = draw.narrower(random, batch), draw.narrower(random, batch), side()
  a[#a + 1] = (#a > 0 or random(4) > 0) and side() or nil
  a[#a + 1], b[#b + 1] = terms, terms
  b[#b + 1] = (#b > 1 or random(4) > 0) and side() or nil
  return { a = a, b = b }
end)
