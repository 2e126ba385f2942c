-- The layouts and digits are those of NumPy 2.5, which has no bfloat16.
local expect = require "spec.support.expect"
local hop = require "hop"
local tensors = require "spec.support.tensors"

local NAN, INF = 0 / 0, math.huge

---Without the indent that "tensor(" gives to later lines.
local function values_in(t)
  return (tostring(t):match("^tensor%((.*),%s+shape="):gsub("\n       ", "\n"))
end

local function lines(...)
  return table.concat({ ... }, "\n")
end

describe("tostring", function()
  it("shows the values, shape, dtype and device", function()
    local expected = "tensor([[1, 2],\n        [3, 4]], shape=[2, 2], dtype=int32, device=%s)"
    assert.equal(expected:format(hop.device()), tostring(tensors.counting({ 2, 2 }, "int32")))
  end)

  for _, case in ipairs({
    { "float32", 0.1, "0.1" },
    { "float32", 3, "3." },
    { "float32", { 1.5, -20, 0.25 }, "[  1.5 , -20.  ,   0.25]" },
    { "float32", { 1 / 3, 1 }, "[0.33333334, 1.        ]" },
    { "float64", { 1 / 3, 0.1 + 0.2 }, "[0.33333333, 0.3       ]" },
    { "float16", { 0.1, 1 / 3 }, "[0.1   , 0.3333]" },
    { "bfloat16", { 0.1, 1 / 3 }, "[0.1  , 0.334]" },
    { "float16", 2 ^ -6, "0.01563" },
    { "float32", { NAN, -INF, -0.0 }, "[ nan, -inf,  -0.]" },
    { "float32", { NAN, INF }, "[nan, inf]" },
    { "float32", { 0.0001 }, "[0.0001]" },
    { "float32", { 0.00009, 0, NAN }, "[9.e-05, 0.e+00,    nan]" },
    { "float32", { 0.01, 10 }, "[ 0.01, 10.  ]" },
    { "float32", { 1, -1001 }, "[ 1.000e+00, -1.001e+03]" },
    { "float16", { 1000 }, "[1.e+03]" },
    { "float32", { 999999 }, "[999999.]" },
    { "float32", { 1e6 }, "[1.e+06]" },
    { "float64", { 1e7 }, "[10000000.]" },
    { "float64", { 1.5e100, 1 }, "[1.5e+100, 1.0e+000]" },
    { "float32", { 2 ^ -149 }, "[1.e-45]" },
    { "int32", { -5, 100 }, "[ -5, 100]" },
    { "int64", math.mininteger, "-9223372036854775808" },
    { "bool", { 1, 1 }, "[ true,  true]" },
    { "bool", { 1, 0 }, "[ true, false]" },
    { "bool", 1, "true" },
  }) do
    local dtype, values, expected = table.unpack(case)
    it(("writes %s %s"):format(dtype, expected), function()
      assert.equal(expected, values_in(tensors.of(dtype, values)))
    end)
  end

  it("shows an empty tensor by its shape", function()
    assert.matches("tensor([], shape=[3, 0], ", tostring(hop.empty({ 3, 0 })), 1, true)
  end)

  it("follows a view's strides, and parts matrices by a blank line", function()
    assert.equal(
      lines("[[[ 8, 10],", "  [ 9, 11]],", "", " [[ 2,  4],", "  [ 3,  5]]]"),
      values_in(hop.arange(12):reshape({ 2, 3, 2 })["::-1, 1:"]:transpose(1, 2))
    )
  end)

  it("wraps rows, and the facts after them, at 75 characters", function()
    local expected = lines(
      "tensor([ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15,",
      "        16, 17, 18, 19, 20, 21, 22, 23, 24, 25],",
      "       shape=[26], dtype=int64, device=%s)"
    )
    assert.equal(expected:format(hop.device()), tostring(hop.arange(26)))
  end)

  it("shows only the edges above 1,000 elements", function()
    assert.equal(1000, select(2, values_in(hop.arange(1000)):gsub("%d+", "")))
    assert.equal("[1000,  999,  998, ...,    2,    1,    0]", values_in(hop.arange(1001):flip()))
    assert.equal(
      lines(
        "[[   0,    1],",
        " [   2,    3],",
        " [   4,    5],",
        " ...,",
        " [1194, 1195],",
        " [1196, 1197],",
        " [1198, 1199]]"
      ),
      values_in(hop.arange(1200):reshape({ 600, 2 }))
    )
  end)

  it("reads only the elements that it shows", function()
    assert.equal("[1., 1., 1., ..., 1., 1., 1.]", values_in(hop.ones({}):expand({ 2 ^ 50 })))
    local t = hop.zeros({ 2000 })
    t["1000"] = 1e30
    assert.equal("[0., 0., 0., ..., 0., 0., 0.]", values_in(t))
  end)

  it("stays within 10,000 values at any rank", function()
    for length, shown in pairs({ [2] = 2 ^ 13, [7] = 6 ^ 5 }) do
      local shape = {}
      for axis = 1, 16 do
        shape[axis] = length
      end
      local text = values_in(hop.ones({}):expand(shape))
      assert.equal(shown, select(2, text:gsub("1%.", "")))
      assert.matches("%.%.%.%]$", text)
    end
  end)

  it("refuses a freed tensor", function()
    local t = hop.ones({ 2 })
    t:free()
    expect.refusal("tostring", "freed", tostring, t)
  end)
end)
