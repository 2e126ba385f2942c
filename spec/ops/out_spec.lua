-- What `out` refuses. The records' samples cover what it accepts.
local calls = require "spec.support.calls"
local expect = require "spec.support.expect"
local hop = require "hop"
local host = require "spec.support.host"
local tensors = require "spec.support.tensors"

for name, make_arguments in calls.each() do
  describe(name .. " with out", function()
    ---Expects a refusal when the first result goes to what `spoil` makes of a good destination.
    local function refuses(fragments, spoil)
      local arguments = make_arguments()
      local out = { hop[name](table.unpack(arguments)) }
      out[1] = spoil(out[1])
      expect.refuses(
        name,
        fragments,
        calls.followed_by(arguments, { out = #out == 1 and out[1] or out })
      )
    end

    it("refuses another shape, dtype or device", function()
      refuses({ "out", "[7, 7]" }, function()
        return hop.empty({ 7, 7 })
      end)
      refuses({ "out", "float64" }, function(out)
        return out:to "float64"
      end)
      if host.on_gpu then
        refuses({ "out", "cpu" }, function(out)
          return out:to "cpu"
        end)
      end
    end)

    it("refuses what is no live tensor", function()
      refuses("out", function()
        return 1
      end)
      refuses({ "out", "freed" }, function(out)
        out:free()
        return out
      end)
    end)
  end)
end

describe("an out that overlaps an input", function()
  for name, make_arguments in calls.each(true) do
    it("is refused by " .. name .. ", which leaves the input intact", function()
      local results = { hop[name](table.unpack(make_arguments("float32", "cpu"))) }
      -- Only tensors of one dtype share a storage.
      local arguments, out, tried = make_arguments(results[1].dtype), {}, 0
      local operands = calls.operands(arguments)
      for n, result in ipairs(results) do
        for i, operand in ipairs(operands) do
          if hop.is_tensor(operand) and operand.dtype == result.dtype then
            for k, each in ipairs(results) do
              out[k] = hop.empty(each.shape, { dtype = each.dtype })
            end
            local storage = tensors.counting({ 80 }, operand.dtype)
            local before = storage:totable()
            operands[i] = storage:as_strided(operand.shape, operand.strides, 0)
            out[n] = storage:as_strided(result.shape, result.strides, operand:numel() - 1)
            expect.refuses(
              name,
              "out overlaps",
              calls.followed_by(arguments, { out = out[2] and out or out[1] })
            )
            expect.values(before, storage)
            operands[i], tried = operand, tried + 1
          end
        end
      end
      assert.is_true(tried > 0)
    end)
  end
end)

describe("out", function()
  local PADS = { { 0, 0 }, { 0, 1 } }

  it("may lie right beside an input in the same storage", function()
    local storage = tensors.counting({ 5 })
    storage:slice(0, 0, 2):pad({ { 1, 0 } }, { out = storage:slice(0, 2) })
    expect.values({ 1, 2, 0, 1, 2 }, storage)
  end)

  it("may not be woven through an input", function()
    local storage = tensors.counting({ 6 })
    expect.refuses("pad", "overlap", storage["::2"], { { 0, 0 } }, { out = storage["1::2"] })
    expect.refuses("pad", "overlap", storage["2::-1"], { { 0, 0 } }, { out = storage["4:1:-1"] })
  end)

  it("may not overlap itself", function()
    local x = hop.ones({ 2, 2 })
    expect.refuses(
      "pad",
      { "out", "overlap" },
      x,
      PADS,
      { out = hop.empty({ 3 }):expand({ 2, 3 }) }
    )
    expect.refuses(
      "pad",
      { "out", "overlap" },
      x,
      PADS,
      { out = hop.empty({ 9 }):as_strided({ 2, 3 }, { 2, 1 }, 0) }
    )
  end)

  it("may have axes that interleave without meeting", function()
    local storage = hop.full({ 8 }, 9)
    tensors.counting({ 2, 2 }):pad(PADS, { out = storage:as_strided({ 2, 3 }, { 3, 2 }, 0) })
    expect.values({ 1, 9, 2, 3, 0, 4, 9, 0 }, storage)
  end)

  it("may have any stride on an axis of length 1", function()
    local out = hop.empty({ 3 }):as_strided({ 1, 3 }, { 0, 1 }, 0)
    expect.values({ { 1, 2, 0 } }, tensors.counting({ 1, 2 }):pad(PADS, { out = out }))
  end)

  it("lists one tensor for each result", function()
    local x, y, count = hop.ones({ 3 }), hop.empty({}), hop.empty({}, { dtype = "int64" })
    expect.refuses("amax", "out", x, { count = true, out = y })
    expect.refuses("amax", "out", x, { count = true, out = { y } })
    expect.refuses("amax", "out", x, { count = true, out = { y, count, y } })
    expect.refuses("amax", "out", x, { out = { y, count } })
  end)

  it("may not list tensors that overlap each other", function()
    local dx = hop.empty({ 3, 3 })
    expect.refuses(
      "matrix_set_diag_backward",
      "overlap",
      hop.ones({ 3, 3 }),
      { out = { dx, dx:select(0, 0) } }
    )
  end)

  it("is left alone by a refused call", function()
    local dx = hop.full({ 2, 2 }, 9)
    expect.refuses(
      "matrix_set_diag_backward",
      "[3]",
      hop.ones({ 2, 2 }),
      { out = { dx, hop.empty({ 3 }) } }
    )
    expect.values({ { 9, 9 }, { 9, 9 } }, dx)
  end)

  it("takes no memory", function()
    local x, out = hop.ones({ 2, 2 }), hop.empty({ 2, 3 })
    local before = expect.live_bytes()
    x:pad(PADS, { out = out })
    assert.equal(before, hop.memory().in_use)
  end)
end)
