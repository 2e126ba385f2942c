local expect = require "spec.support.expect"
local hop = require "hop"
local tensors = require "spec.support.tensors"

local counting, of = tensors.counting, tensors.of
local NAN, INF = 0 / 0, math.huge

tensors.on_cpu_when_quick(setup, teardown)

describe("the operators", function()
  it("take a number on either side", function()
    local x = hop.tensor({ 1, 2, 4 })
    expect.values({ 4, 5, 7 }, 3 + x)
    expect.values({ -2, -1, 1 }, x - 3)
    expect.values({ 2, 1, -1 }, 3 - x)
    expect.values({ 0.5, 1, 2 }, x * 0.5)
    expect.values({ 8, 4, 2 }, 8 / x)
    expect.values({ 1, 8, 64 }, x ^ 3)
    expect.values({ -1, -2, -4 }, -x)
  end)

  it("broadcast both ways", function()
    expect.values(
      { { 11, 12, 13 }, { 21, 22, 23 } },
      hop.tensor({ { 10 }, { 20 } }) + counting({ 3 })
    )
    assert.same({ 2, 0, 3 }, (hop.ones({ 2, 1, 3 }) * hop.ones({ 0, 1 })).shape)
  end)

  it("refuse what is neither a tensor nor a number", function()
    expect.refusal("add", 'a must be a tensor or a number, got "1"', function()
      return "1" + counting({ 2 })
    end)
    expect.refuses("mul", "b must be a tensor or a number, got a table", counting({ 2 }), { 1, 2 })
    expect.refuses("exp", "x must be a tensor, got 1", 1)
  end)

  it("refuse a broadcast that overflows", function()
    local one = hop.ones({})
    expect.refuses("add", "overflows", one:expand({ 2 ^ 40, 1 }), one:expand({ 2 ^ 40 }))
  end)
end)

describe("promotion", function()
  -- A dtype stands for a vector, and one in brackets for a tensor of rank 0.
  local function operand(described)
    if type(described) == "table" then
      return hop.ones({}, { dtype = described[1], device = "cpu" })
    end
    return type(described) == "string" and hop.ones({ 1 }, { dtype = described, device = "cpu" })
      or described
  end

  it("follows PyTorch, in either order", function()
    for _, case in ipairs({
      { "float16", "bfloat16", "float32" },
      { "float16", "float64", "float64" },
      { "int64", "bfloat16", "bfloat16" },
      { "uint8", "int32", "int32" },
      { "bool", "uint8", "uint8" },
      { "float16", { "float64" }, "float16" },
      { "uint8", { "int64" }, "uint8" },
      { "int32", { "float64" }, "float64" },
      { "bool", { "int32" }, "int32" },
      { { "float16" }, { "float32" }, "float32" },
      { { "float16" }, 0.1, "float16" },
      { "uint8", 3, "uint8" },
      { "int32", 2 ^ 3, "int32" },
      { "int64", 0.5, "float32" },
      { "int32", INF, "float32" },
      { "bool", true, "bool" },
      { "bool", 1, "int64" },
    }) do
      local a, b = operand(case[1]), operand(case[2])
      assert.same({ case[3], case[3] }, { hop.mul(a, b).dtype, hop.mul(b, a).dtype })
    end
  end)

  it("applies a number, or a wider scalar, at float32 precision", function()
    expect.values({ 100 }, of("float16", { 2 ^ -10 }) * 102400, "float16")
    expect.values({ 100 }, of("float16", { 2 ^ -10 }) * hop.tensor(102400), "float16")
    expect.values({ 0.1 }, of("float64", { 1 }) * 0.1)
  end)

  it("turns integers into float32 for a quotient or a function", function()
    expect.values(
      { 3.5, -INF, NAN },
      of("int32", { 7, -1, 0 }) / of("int32", { 2, 0, 0 }),
      "float32"
    )
    expect.values({ 3 }, of("uint8", { 9 }):sqrt(), "float32")
  end)

  it("tells 1.0 from 1 beside bool #lua54", function()
    local mask = of("bool", { true, false })
    expect.values({ 1, 0 }, mask * 1.0, "float32")
    expect.values({ 1, 0 }, 1.0 * mask, "float32")
    expect.values({ 1, 0 }, hop.where(mask, 1.0, 0), "float32")
  end)

  it("gives where a dtype from two numbers", function()
    local mask = of("bool", { true, false })
    expect.values({ 1, 0 }, hop.where(mask, 1, 0), "int64")
    expect.values({ 1.5, 0 }, hop.where(mask, 1.5, 0), "float32")
    expect.values({ false, true }, hop.where(mask, false, true), "bool")
  end)
end)

describe("integers", function()
  it("wrap around", function()
    expect.values({ 144, 43 }, of("uint8", { 100, 255 }) + 300)
    expect.values({ 255, 0 }, -of("uint8", { 1, 0 }))
    expect.values({ -2147483648, 0 }, of("int32", { 32768, 65536 }) * 65536)
    expect.values({ -2147483648, 5 }, of("int32", { -2147483648, -5 }):abs())
    expect.values({ math.mininteger }, of("int64", { math.maxinteger }) + 1)
    expect.values({ 243, 0 }, of("uint8", { 3, 4 }) ^ 5)
  end)

  it("keep all 64 bits", function()
    local x = of("int64", { (1 << 62) + 1 })
    expect.values({ 1 }, x - (1 << 62))
    expect.values({ true }, x:gt(1 << 62))
    expect.values({ 4052555153018976267 }, of("int64", { 3 }) ^ 39)
  end)

  it("have negative powers only from a tensor", function()
    expect.values({ 0, 1, -1 }, of("int32", { 2, 1, -1 }) ^ of("int32", { -3 }))
  end)

  it("add and multiply as logic when they are bool", function()
    local a, b = of("bool", { true, true, false }), of("bool", { true, false, false })
    expect.values({ 1, 1, 0 }, (a + b):to "uint8")
    expect.values({ true, false, false }, a * b)
  end)
end)

describe("special values", function()
  local x = hop.tensor({ NAN, -INF, -0.0, 0, INF })

  it("pass through the functions as IEEE 754 has it", function()
    expect.values({ NAN, INF, 0, -0.0, -INF }, -x)
    expect.values({ NAN, INF, 0, 0, INF }, x:abs())
    expect.values({ NAN, 0, 1, 1, INF }, x:exp())
    expect.values({ NAN, NAN, -INF, -INF, INF }, x:log())
    expect.values({ NAN, NAN, -0.0, 0, INF }, x:sqrt())
    expect.values({ NAN, -1, -0.0, 0, 1 }, x:tanh())
    expect.values({ NAN, 0, 0.5, 0.5, 1 }, x:sigmoid())
    expect.values({ NAN, NAN, -0.0, 0, NAN }, x:sin())
    expect.values({ NAN, NAN, 1, 1, NAN }, x:cos())
    expect.values({ 1, 1, 1, 1, 1 }, x ^ 0)
    expect.values({ NAN, -0.0, -INF, INF, 0 }, x ^ -1)
    expect.values({ NAN, -INF, -0.0, 0, INF }, x + -0.0)
  end)

  it("let a NaN win an extreme from either side", function()
    expect.values({ NAN, 1, 1, 1, INF }, hop.maximum(x, 1))
    expect.values({ NAN, -INF, -1, -1, -1 }, hop.minimum(-1, x))
  end)

  it("compare with NaN unequal to all, and the zeros equal", function()
    expect.values({ false, false, true, true, false }, x:eq(0))
    expect.values({ true, false, false, false, false }, x:ne(x))
    expect.values({ false, false, true, true, true }, x:ge(0))
    expect.values({ true, false, false, false, false }, x:isnan())
    expect.values({ true, true, false, false, true }, x:logical_and(0.5))
  end)
end)

describe("a comparison", function()
  it("of floats is made in their common dtype", function()
    expect.values({ true }, of("float16", { 0.1 }):eq(0.1))
    expect.values({ true }, hop.tensor({ 0.1 }):eq(of("float64", 0.1)))
    expect.values({ false }, hop.tensor({ 0.1 }):eq(of("float64", { 0.1 })))
  end)

  it("of integers is exact, whatever the number", function()
    local x = of("uint8", { 0, 44, 255 })
    expect.values({ true, true, true }, x:gt(-1))
    expect.values({ false, false, false }, x:eq(300))
    expect.values({ true, false, false }, x:lt(0.5))
  end)
end)

describe("an element-wise result", function()
  it("keeps the axis order of the largest input", function()
    local x = counting({ 2, 3 }):transpose(0, 1)
    assert.same({ 1, 3 }, x:exp().strides)
    assert.same({ 1, 3 }, (counting({ 2 }) + x).strides)
    assert.same({ 1, 3 }, (hop.ones({}):expand({ 3, 2 }) * x).strides)
    assert.same({ 2, 1 }, (counting({ 3, 2 }) + x).strides)
  end)

  it("may be written over any of its inputs, but over no other view of them", function()
    local a, b = counting({ 2, 2 }), counting({ 2 })
    assert.equal(a, hop.sub(b, a, { out = a }))
    expect.values({ { 0, 0 }, { 4, 4 } }, hop.mul(a, a, { out = a }))
    expect.refuses("add", "out overlaps b", a, a:transpose(0, 1), { out = a })
    expect.refuses("add", "out overlaps b", a, a["0"], { out = a })
    expect.refuses(
      "div",
      "out must have dtype float32",
      of("int32", { 1 }),
      2,
      { out = of("int32", { 1 }) }
    )
  end)
end)
