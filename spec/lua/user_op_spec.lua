local Folder = require "spec.support.folder"
local expect = require "spec.support.expect"
local hop = require "hop"
local op = require "hop.op"
local tensors = require "spec.support.tensors"
local user_op = require "hop.user_op"

local function record(changes)
  local fields = {
    name = "scale",
    inputs = { "x" },
    options = { by = 2 },
    forward = function(x, o)
      return x * o.by
    end,
    backward = function(dy, _, o)
      return dy * o.by
    end,
  }
  for field, value in pairs(changes or {}) do
    fields[field] = value or nil
  end
  return fields
end

local function gradient(f, ...)
  local y, pullback = hop.vjp(f, ...)
  return pullback(hop.ones(y.shape))
end

describe("hop.op", function()
  local x

  tensors.on_cpu(setup, teardown)
  before_each(function()
    x = hop.tensor({ 1, 2 })
  end)
  after_each(function()
    op.records.scale, op.functions.scale, op.records.other, op.functions.other = nil, nil, nil, nil
  end)

  it("defaults the options in both directions, and changes no table of the caller's", function()
    local given, options = record(), {}
    local forward, scale = given.forward, hop.op(given)
    expect.values({ 2.0, 4.0 }, scale(x, options))
    expect.values({ 3.0, 6.0 }, scale(x, { by = 3 }, nil))
    expect.values({ 2.0, 2.0 }, gradient(scale, x))
    expect.values({ -1.0, -1.0 }, (gradient(scale, x, { by = -1 })))
    assert.same({}, options)
    assert.equal(forward, given.forward)
  end)

  it("adds nothing to hop or to tensors, and leaves a built-in of its name alone", function()
    local built_in = op.functions.trace
    finally(function()
      op.records.trace, op.functions.trace = nil, built_in
    end)
    hop.op(record())
    assert.same({}, { hop.scale, x.scale })
    hop.op(record({ name = "trace" }))
    assert.is_true(op.records.trace.user)
    expect.values({ { 1.0, 0.0 }, { 0.0, 1.0 } }, gradient(hop.trace, hop.ones({ 2, 2 })))
  end)

  it("replaces an op of the same name, whose function goes on working", function()
    local old, new = hop.op(record()), hop.op(record({ options = { by = 5 } }))
    assert.equal(new, op.functions.scale)
    expect.values({ 2.0, 2.0 }, gradient(old, x))
    expect.values({ 5.0, 5.0 }, gradient(new, x))
  end)

  it("writes to out", function()
    local scale, out = hop.op(record()), hop.zeros({ 2 })
    assert.equal(out, scale(x, { out = out }))
    expect.values({ 2.0, 4.0 }, out)
    expect.refusal(
      "scale",
      "out must have shape [2], got [3]",
      scale,
      x,
      { out = hop.zeros({ 3 }) }
    )
    expect.refusal("scale", "each result, got 2", scale, x, { out = { out, out } })
  end)

  it("lets no destination spoil another, or a result that is still to be written", function()
    local function forward(a, b)
      return b, a
    end
    local swap = hop.op({ name = "other", inputs = { "a", "b" }, forward = forward })
    local both = hop.tensor({ 1, 2, 3, 4 })
    local a, b = both[":2"], both["2:"]
    swap(a, b, { out = { a, b } })
    expect.values({ 3, 4, 1, 2 }, both)
    expect.refusal("other", "overlap each other", swap, x, x, { out = { a, both["2:0:-1"] } })
    expect.values({ 3, 4, 1, 2 }, both)
  end)

  it("refuses a bad call by name", function()
    local scale = hop.op(record({ dtypes = { "float32" } }))
    expect.refusal("scale", 'unknown option "bye"; the options are by, out', scale, x, { bye = 1 })
    expect.refusal("scale", "options must have names, got the key 1", scale, x, { 3 })
    expect.refusal("scale", "options must be a table, got 3", scale, x, 3)
    expect.refusal("scale", "options must be a table, got a tensor", scale, x, x)
    expect.refusal("scale", "at most 2 arguments, got 3", scale, x, {}, 1)
    expect.refusal("scale", "x is missing", scale)
    expect.refusal("scale", "x must be float32, got int32", scale, x:to "int32")
  end)

  for message, changes in pairs({
    ["name must be letters, digits and underscores, got nil"] = { name = false },
    ['got "a b"'] = { name = "a b" },
    ["scale's forward must be a function, got nil"] = { forward = false },
    ["scale's backward must be a function, got 1"] = { backward = 1 },
    ['scale\'s inputs must be a table, got "x"'] = { inputs = "x" },
    ['inputs must be a list, got the key "x"'] = { inputs = { x = true } },
    ['the record has "backwards"'] = { backwards = print },
    ["name x twice"] = { options = { x = 1 } },
    ["inputs and options must be letters, digits and underscores, got 1"] = { options = { "by" } },
    ['needs has "y", which is none of x, output'] = { needs = { "y" } },
    ['dtypes has "half"'] = { dtypes = { "half" } },
    ['constants has "y"'] = { constants = { y = true } },
    ["samples[2] lacks the input x"] = { samples = { { x = {} }, { by = 1 } } },
    ['samples[1] has "bye"'] = { samples = { { x = {}, bye = 1 } } },
  }) do
    it("refuses a record: " .. message, function()
      expect.refuses("op", message, record(changes))
      assert.is_nil(op.records.scale)
    end)
  end

  it("refuses a gradient that does not suit its input", function()
    for message, wrong in pairs({
      ["gradient for x must have shape [2], got [1, 2]"] = { hop.ones({ 1, 2 }) },
      ["must have dtype float32, got float64"] = { x:to "float64" },
      ["must be a tensor, got 1"] = { 1 },
      ["a gradient per input, 1, got 2"] = { x, x },
    }) do
      for _, needs in ipairs({ false, {} }) do
        local function backward()
          return table.unpack(wrong)
        end
        expect.refusal(
          "scale",
          message,
          gradient,
          hop.op(record({ backward = backward, needs = needs })),
          x
        )
      end
    end
  end)

  it("is differentiated by its backward alone, and not without one", function()
    local function forward(t)
      return t:as_strided({ 2 }, { 1 }):clone():fill(7)
    end
    expect.values({ 2.0, 2.0 }, gradient(hop.op(record({ forward = forward })), x))
    expect.refusal("scale", "no backward", gradient, hop.op(record({ backward = false })), x)
  end)

  it("refuses a differentiated tensor that its backward could not reach", function()
    local captured
    local scale = hop.op(record())
    local leaky = hop.op(record({
      name = "other",
      forward = function(t)
        return t * captured
      end,
    }))
    expect.refusal("scale", "the options cannot hold a tensor", hop.vjp, function(t)
      return scale(x, { by = { t } })
    end, x)
    expect.refusal("scale", "the options cannot hold a tensor", hop.vjp, function(t)
      return scale(x, { by = t })
    end, x)
    expect.refusal("other", "is no input", hop.vjp, function(t)
      captured = t
      return leaky(t)
    end, x)
  end)

  it("refuses a backward that writes to dy", function()
    local function backward(dy)
      return hop.mul(dy, 2, { out = dy })
    end
    expect.refusal(
      "scale",
      "must not change dy",
      gradient,
      hop.op(record({ backward = backward })),
      x
    )
  end)

  it("gives a backward with several results a list of dy, and says what is wanted", function()
    local wanted
    local both = hop.op({
      name = "other",
      inputs = { "a", "b" },
      needs = {},
      forward = function(a, b)
        return a + b, hop.lt(a, b), a - b
      end,
      backward = function(dy, saved)
        wanted = saved.wanted
        assert.is_false(dy[2])
        return dy[1] + dy[3], dy[1] - dy[3]
      end,
    })
    expect.values(
      { -1.0, -1.0 },
      gradient(function(b)
        return (select(3, both(x, b)))
      end, x)
    )
    assert.same({ [2] = true }, wanted)
  end)

  it("loads a file, and lists the ops that it registers", function()
    local folder = Folder.for_test(finally)
    local path = folder:path "ops.lua"
    local file = assert(io.open(path, "wb"))
    file:write '\239\187\191for _, name in ipairs { "scale", "other", "scale" } do\r\n'
    file:write '  hop.op { name = name, inputs = { "x" }, forward = hop.neg }\r\nend\r\n'
    file:close()
    assert.same({ "scale", "other" }, user_op.load(path))
    assert.error_matches(function()
      user_op.load(folder:path "absent.lua")
    end, "absent.lua")
  end)
end)
