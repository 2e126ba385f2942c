local expect = require "spec.support.expect"
local hop = require "hop"
local tensors = require "spec.support.tensors"

describe("an index string", function()
  local t = tensors.counting({ 2, 3, 4 })

  local function refused(key, pattern)
    assert.error_matches(function()
      return t[key]
    end, pattern)
  end

  it("selects by integers and slices by colons", function()
    expect.values(24, t["1, 2, -1"])
    expect.values({ 21, 22, 23, 24 }, t["-1,2"])
    expect.values({ { 16, 24 } }, t["1:3, ::2, -1"])
    expect.values({ 4, 2 }, t["0, 0, ::-2"])
    expect.values({ 2, 3 }, t[" 0 , 0 , 1 : -1 "])
    expect.values({ 1, 2 }, t["0, 0, :+2:"])
    assert.same({ 0, 3, 4 }, t["5:"].shape)
  end)

  it("skips axes with ... and adds one with None", function()
    expect.values({ { 1, 5, 9 }, { 13, 17, 21 } }, t["..., 0"])
    expect.values(24, t["1, ..., 2, 3"])
    assert.same({ 1, 2, 1, 4 }, t["None, :, 0, None"].shape)
    assert.same({ 2, 3, 4, 1 }, t["..., None"].shape)
    expect.values(5, hop.tensor(5)["..."])
  end)

  it("always gives a new handle on the same storage", function()
    for _, key in ipairs({ "...", ":" }) do
      local view = t[key]
      assert.equal(t:data_ptr(), view:data_ptr())
      view:free()
    end
    assert.equal(24, t:numel())
  end)

  it("leaves no handle behind but its result", function()
    local before = expect.live_bytes()
    local base = hop.ones({ 2, 3, 4 })
    base["0, 1:, ::2"] = 5
    base["1, None, 1:, ::2"]:free()
    base:free()
    assert.equal(before, hop.memory().in_use)
  end)

  it("takes a number, a table or a tensor that broadcasts", function()
    local target = hop.zeros({ 3, 3 }, { dtype = "int32" })
    target["0, :"] = 7
    target["1:, 0"] = hop.tensor({ 1.5, 2.5 })
    target["1:, 1:"] = { 3, 4 }
    expect.values({ { 7, 7, 7 }, { 1, 3, 4 }, { 2, 3, 4 } }, target)
    target["1:"] = target[":-1"]
    expect.values({ { 7, 7, 7 }, { 7, 7, 7 }, { 1, 3, 4 } }, target)
  end)

  it("is refused when malformed or out of range", function()
    refused("2", "index 2 is out of range")
    refused("0, 0, 0, 0", "0, 0, 0, 0")
    refused("..., 0, ...", "%.%.%.")
    refused("::0", "step")
    refused("1.5", "1%.5")
    refused("1:2:3:4", "1:2:3:4")
    refused("0,,1", "0,,1")
    refused("0, i", "0, i")
    refused("0 1", "0 1")
    refused("18446744073709551617", "18446744073709551617")
  end)

  it("is not a name: an unknown one reads as nil, and none can be set", function()
    assert.is_nil(t.grad)
    assert.is_nil(t._private)
    for _, name in ipairs({ "grad", "shape" }) do
      assert.error_matches(function()
        t[name] = 1
      end, name)
    end
  end)

  it("is not a number: that points to select and at", function()
    refused(1, "select.*at")
    assert.error_matches(function()
      t[1] = 0
    end, "select")
  end)
end)
