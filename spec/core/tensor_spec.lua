local expect = require "spec.support.expect"
local hop = require "hop"
local tensors = require "spec.support.tensors"

describe("a tensor", function()
  local t = tensors.counting({ 2, 3, 4 }, "float16")

  it("describes itself", function()
    local view = t:select(0, 1):flip({ 1 })
    assert.same(
      { { 3, 4 }, { 4, -1 }, 15, 2 },
      { view.shape, view.strides, view.offset, view.ndim }
    )
    assert.same({ "float16", hop.device(), 12 }, { view.dtype, view.device, view:numel() })
    assert.same({ 2, 4, 4 }, { t:size(0), t:size(2), t:size(-1) })
    assert.same({ {}, 0, 1 }, { hop.tensor(1).shape, hop.tensor(1).ndim, hop.tensor(1):numel() })
    expect.refuses("size", "3", t, 3)
  end)

  it("knows the size of each dtype", function()
    local sizes = {
      float16 = 2,
      bfloat16 = 2,
      float32 = 4,
      float64 = 8,
      int32 = 4,
      int64 = 8,
      uint8 = 1,
      bool = 1,
    }
    for dtype, size in pairs(sizes) do
      assert.equal(size, hop.empty({}, { dtype = dtype }).itemsize)
    end
  end)

  it("gives a fresh shape and strides each time", function()
    t.shape[1], t.strides[1] = 9, 9
    assert.same({ 2, 12 }, { t.shape[1], t.strides[1] })
  end)

  it("points to size when its shape is indexed from 0", function()
    for _, index in ipairs({ 0, -1 }) do
      for _, sequence in ipairs({ t.shape, t.strides }) do
        assert.error_matches(function()
          return sequence[index]
        end, "size")
      end
    end
    assert.is_nil(t.shape[4])
  end)

  it("is contiguous when row-major, whatever axes of length 1 or 0 say", function()
    assert.is_true(t:is_contiguous())
    assert.is_true(t:select(0, 1):is_contiguous())
    assert.is_true(t:as_strided({ 1, 4 }, { 7, 1 }, 0):is_contiguous())
    assert.is_true(hop.empty({ 0, 3 }):transpose(0, 1):is_contiguous())
    assert.is_false(t:transpose(0, 1):is_contiguous())
    assert.is_false(t:flip({ 2 }):is_contiguous())
    assert.is_false(hop.ones({ 1 }):expand({ 2 }):is_contiguous())
  end)

  it("is told from other values", function()
    assert.is_true(hop.is_tensor(t))
    for _, other in ipairs({ 1, "t", {}, io.stdout, t.shape }) do
      assert.is_false(hop.is_tensor(other))
    end
    assert.is_false(hop.is_tensor(nil))
  end)

  it("equals only itself, and has no order", function()
    local same = t
    assert.is_true(t == same)
    assert.is_false(t == t:contiguous())
    assert.error_matches(function()
      return t < same
    end, "hop%.lt")
  end)

  -- LuaJIT refuses this itself, in its own words.
  it("has no order with a number #lua54", function()
    assert.error_matches(function()
      return 1 <= t
    end, "hop%.l[te]")
  end)

  it("has every method as a function of hop", function()
    local names = [[size numel is_contiguous totable item at to contiguous clone copy_from fill
      reshape flatten permute transpose slice select expand flip squeeze unsqueeze as_strided free
      data_ptr]]
    for name in names:gmatch "%S+" do
      assert.is_function(t[name], name)
      assert.equal(t[name], hop[name])
      expect.refuses(name, "tensor", {})
    end
  end)

  it("gives the address of its first element", function()
    assert.equal(12 * 2, t:select(0, 1):data_ptr() - t:data_ptr())
  end)
end)

describe("reading back", function()
  it("gives floats, integers or booleans by dtype, as math.type has them #lua54", function()
    assert.equal("float", math.type(tensors.of("bfloat16", 1):item()))
    assert.equal("float", math.type(hop.tensor({ 1 }):totable()[1]))
    for _, dtype in ipairs({ "int32", "int64", "uint8" }) do
      assert.equal("integer", math.type(tensors.of(dtype, 1):totable()))
    end
    assert.is_false(tensors.of("bool", { 1, 0 }):at(1))
  end)

  it("nests empty tables down to the first empty axis", function()
    assert.same({ {}, {} }, hop.empty({ 2, 0, 3 }):totable())
  end)

  it("item takes one element of any rank", function()
    assert.equal(4, hop.tensor({ { 4 } }):item())
    expect.refuses("item", "[2]", hop.ones({ 2 }))
    expect.refuses("item", "[0]", hop.ones({ 0 }))
  end)

  it("at takes one index per axis", function()
    local t = tensors.counting({ 2, 3 })
    assert.same(
      { 1, 6, 4, 2 },
      { t:at(0, 0), t:at(-1, -1), t:at(1, -3), t:transpose(0, 1):at(1, 0) }
    )
    assert.equal(3, hop.tensor(3):at())
    expect.refuses("at", "3", t, 0, 3)
    expect.refuses("at", "-3", t, -3, 0)
    expect.refuses("at", "0.5", t, 0.5, 0)
    expect.refuses("at", "1", t, 0)
    expect.refuses("at", "3", t, 0, 0, 0)
  end)

  it("refuses more elements than a table can hold", function()
    expect.refuses("totable", "[1125899906842624]", hop.ones({}):expand({ 2 ^ 50 }))
  end)
end)
