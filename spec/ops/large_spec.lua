-- Offsets beyond 32 bits, and lengths beyond what one axis of a grid can count.
local array = require "hop.array"
local calls = require "spec.support.calls"
local expect = require "spec.support.expect"
local hop = require "hop"
local host = require "spec.support.host"

describe("a view with far-apart elements #large", function()
  -- Either storage takes 4 GB of addresses, of which a spec touches a few pages.
  local SPANS = { uint8 = (1 << 32) + 64, float16 = (1 << 31) + 64 }

  ---A copy of `tensor` whose first axis spans all of `storage`, forwards or backwards.
  local function spread(tensor, storage, direction)
    local shape, strides = tensor.shape, array.strides(tensor.shape)
    if #shape == 0 then
      return storage:select(0, -1):copy_from(tensor)
    end
    strides[1] = (storage:numel() - 32) // (shape[1] - 1)
    local view = storage:as_strided(shape, strides, 0)
    return (direction < 0 and view:flip({ 0 }) or view):copy_from(tensor)
  end

  it("reads and writes where it should", function()
    local storage <close> = hop.empty({ SPANS.uint8 }, { dtype = "uint8" })
    assert.equal(SPANS.uint8, storage:numel())
    storage["1"], storage["2147483649"], storage["4294967297"] = 1, 2, 3
    local view <close> = storage:as_strided({ 3 }, { 1 << 31 }, 1)
    expect.values({ 1, 2, 3 }, view)
    expect.values({ 1, 2, 3 }, view:to "float32")
    expect.values({ 3, 1, 2 }, storage:gather({ (1 << 32) + 1, 1, (1 << 31) + 1 - SPANS.uint8 }))
  end)

  for name, make_arguments in calls.each() do
    local dtype = name:find "_backward" and "float16" or "uint8"

    it("gives " .. name .. " the results of a dense one, as an input or as out", function()
      local storage <close> = hop.empty({ SPANS[dtype] }, { dtype = dtype })
      local dense = { hop[name](table.unpack(make_arguments(dtype))) }
      for i, argument in ipairs(make_arguments(dtype)) do
        for _, direction in
          ipairs(hop.is_tensor(argument) and argument.dtype == dtype and { 1, -1 } or {})
        do
          local arguments = make_arguments(dtype)
          arguments[i] = spread(argument, storage, direction)
          for n, result in ipairs({ hop[name](table.unpack(arguments)) }) do
            expect.values(dense[n]:totable(), result)
          end
        end
      end
      if dense[1].dtype == dtype then
        local far = spread(hop.full(dense[1].shape, 99, { dtype = dtype }), storage, 1)
        hop[name](
          calls.followed_by(make_arguments(dtype), { out = dense[2] and { far, dense[2] } or far })
        )
        expect.values(dense[1]:totable(), far)
      end
    end)
  end

  after_each(function()
    collectgarbage()
  end)
end)

describe("a long axis", function()
  it("is padded in every row", function()
    local y = hop.ones({ 65536, 2 }):pad({ { 0, 0 }, { 1, 1 } })
    expect.values({ 0, 1, 1, 0 }, y:amin({ axes = 0 }))
    expect.values({ 0, 1, 1, 0 }, y:amax({ axes = 0 }))
  end)
end)

-- These touch every one of billions of elements, which only a GPU does in a moment.
if host.on_gpu and not host.quick then
  describe("a dense tensor of billions of elements #large", function()
    after_each(function()
      collectgarbage()
    end)

    it("is read to its last cell", function()
      local x = hop.zeros({ 46342, 46342 }, { dtype = "float16" })
      x["-1, -1"] = 7
      expect.values(7, x:trace())
      expect.values(7, x:amax())
      assert.equal(7, x:amax({ axes = 0 }):at(-1))
      assert.equal(7, x:amax({ axes = 1 }):at(-1))
      assert.equal(7, x:matrix_diag_part():at(-1))
    end)

    it("is written to its last cell", function()
      local y = hop.full({ 65537 }, 3, { dtype = "uint8" }):matrix_diag({ padding_value = 1 })
      expect.values({ { 3, 1 }, { 1, 3 } }, y["-2:, -2:"])
      local least, count = y:amin({ count = true })
      expect.values(1, least)
      expect.values(65537 * 65536, count)
    end)

    it("gives gather a whole row of 2^27 elements", function()
      local params = hop.zeros({ 2, 1 << 27 }, { dtype = "float16" })
      params["1"] = 5
      local least, count = params:gather({ 1 }):amin({ count = true })
      expect.values(5, least)
      expect.values(1 << 27, count)
    end)
  end)
end
