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

  it("takes a whole float as a float #lua54", function()
    local bytes, mask = of("uint8", { 0, 64, 255 }), of("bool", { true, false, true })
    local function results(number)
      return bytes - number, number * bytes, hop.maximum(bytes, number), mask:where(bytes, number)
    end
    for _, f in ipairs({ results, hop.compile(results) }) do
      expect.values({ 128, 192, 127 }, (f(128)), "uint8")
      local difference, product, greater, chosen = f(128.0)
      expect.values({ -128.0, -64.0, 127.0 }, difference, "float32")
      expect.values({ 0.0, 8192.0, 32640.0 }, product, "float32")
      expect.values({ 128.0, 128.0, 255.0 }, greater, "float32")
      expect.values({ 0.0, 128.0, 255.0 }, chosen, "float32")
    end
    expect.values({ 0.5, 0.25 }, of("int64", { 2, 4 }) ^ -1.0, "float32")
    expect.values({ 0.5, 0.25 }, 2.0 ^ of("int32", { -1, -2 }), "float32")
  end)

  it("takes a whole float where only an integer makes sense", function()
    expect.values({ 7, 0, 1 }, hop.arange(2.0):pad({ { 1.0, 0.0 } }, { value = 7.0 }), "int64")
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

  it("have the same powers from a number as from a tensor", function()
    local bases = { NAN, -INF, -4.0, -1.0, -0.0, 0.0, 0.25, 1.0, 4.0, INF }
    for _, dtype in ipairs({ "bfloat16", "float32", "float64" }) do
      for _, b in ipairs({ -2, -1.5, -1, -0.5, 0, 0.5, 1, 2, 3, 4, INF, -INF, NAN }) do
        local expected = {}
        for i, a in ipairs(bases) do
          expected[i] = a ^ b
        end
        expect.values(expected, of(dtype, bases) ^ b)
        expect.values(expected, of(dtype, bases) ^ of(dtype, { b }))
        expect.values(expected, hop.compile(hop.pow)(of(dtype, bases), b))
      end
    end
  end)

  it("have exact powers where float64 holds them, and near ones elsewhere", function()
    local bases = of("float64", { 3, -5, 10, 9, 2, 81, 0.5, 1, 1.1, 3, 7 })
    local exponents = of("float64", { 33, 7, 22, 1.5, -1074, 0.75, -1023, 5000, 30, 40, 1.5 })
    local powers = bases ^ exponents
    expect.values({ 5559060566555523, -78125, 1e22, 27, 2 ^ -1074, 27, 2 ^ 1023, 1 }, powers[":8"])
    hop.assert_close(powers["8:"], { 1.1 ^ 30, 3 ^ 40, 7 ^ 1.5 }, { rtol = 2 ^ -51, atol = 0 })
  end)

  it("have powers that overflow at no step on the way", function()
    expect.values({ 2 ^ -140, 2 ^ 126 }, hop.tensor({ -2 ^ 70, 2 ^ -63 }) ^ -2)
    expect.values({ 2 ^ -141, 2 ^ 126 }, hop.tensor({ 2 ^ 94, 2 ^ -84 }) ^ -1.5)
    expect.values({ 2 ^ -1040 }, of("float64", { 2 ^ 520 }) ^ -2)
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
    expect.values({ false, true }, of("bool", { true, false }):lt(1e-300))
  end)

  it("of large integers with a float is Lua's own #lua54", function()
    local integers = { math.mininteger, -1, 0, (1 << 24) + 1, (1 << 53) + 1, math.maxinteger }
    local large = of("int64", integers)
    local floats = { -2 ^ 64, -2 ^ 63, -0.5, -0.0, 2 ^ 24, 2 ^ 24 + 0.5, 2 ^ 53, 2 ^ 63, NAN }
    for _, b in ipairs(floats) do
      local equal, less, greater = {}, {}, {}
      for i, a in ipairs(integers) do
        equal[i], less[i], greater[i] = a == b, a < b, a > b
      end
      expect.values(equal, large:eq(b))
      expect.values(less, large:lt(b))
      expect.values(greater, large:gt(b))
      expect.values(greater, hop.lt(b, large))
    end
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
