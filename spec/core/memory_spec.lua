local expect = require "spec.support.expect"
local hop = require "hop"

local MB = 1 << 20

local function megabyte()
  return hop.empty({ MB }, { dtype = "uint8" })
end

describe("tensor memory", function()
  local before

  before_each(function()
    before = expect.live_bytes()
  end)

  it("is in use while a handle lives, and then cached", function()
    local t = megabyte()
    local held = hop.memory()
    assert.equal(before + MB, held.in_use)
    assert.is_true(held.peak >= held.in_use)
    t:free()
    assert.same(
      { in_use = before, cached = held.cached + MB, peak = held.peak },
      hop.memory(hop.device())
    )
  end)

  it("is used again from the cache", function()
    local first = megabyte()
    local address = first:data_ptr()
    first:free()
    assert.equal(address, megabyte():data_ptr())
  end)

  it("goes with the last view", function()
    local base = hop.full({ MB // 4 }, 3)
    local view = base:slice(0, 5, 7)
    base:free()
    hop.zeros({ MB // 4 }):free()
    expect.values({ 3, 3 }, view)
    assert.equal(before + MB, hop.memory().in_use)
    view:free()
    assert.equal(before, hop.memory().in_use)
  end)

  it("goes at the end of the block of a <close> variable, even on an error #lua54", function()
    assert.error_matches(function()
      local t <close> = megabyte()
      error(("held %d"):format(t:numel()))
    end, "held")
    assert.equal(before, hop.memory().in_use)
  end)

  it("goes when the handle is collected", function()
    assert.equal(MB, megabyte():numel())
    assert.equal(before, expect.live_bytes())
  end)

  it("is aligned for the widest access", function()
    for length = 1, 4 do
      assert.equal(0, hop.empty({ length }, { dtype = "uint8" }):data_ptr() % 16)
    end
  end)
end)

describe("a freed handle", function()
  local t = hop.ones({ 2 })
  t:free()

  it("raises when used", function()
    expect.refuses("totable", "freed", t)
    expect.refuses("flatten", "freed", t)
    expect.refuses("copy_from", "freed", hop.empty({ 2 }), t)
    expect.refusal("tostring", "freed", tostring, t)
    for _, key in ipairs({ "shape", "dtype", "0:1" }) do
      assert.error_matches(function()
        return t[key]
      end, "freed")
    end
  end)

  it("can still be freed and closed", function()
    assert.has_no_error(function()
      local again <close> = t
      again:free()
    end)
  end)
end)
