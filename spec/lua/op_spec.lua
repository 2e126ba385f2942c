local hop = require "hop"
local op = require "hop.op"
local ops = require "hop.ops"

describe("hop.op's registry", function()
  after_each(function()
    op.records.echo, op.functions.echo = nil, nil
  end)

  it("passes every argument and result through, nils too", function()
    local echo = op.define({ name = "echo", inputs = {}, forward = select })
    assert.equal(3, echo("#", nil, 1, nil))
    assert.equal(2, select("#", echo(2, nil, 1, nil)))
  end)

  it("replaces an op that is defined again, and leaves the old function working", function()
    local old = op.define({ name = "echo", inputs = { "x" }, forward = math.floor })
    local new = op.define({ name = "echo", inputs = { "x" }, forward = math.ceil })
    assert.same({ 1, 2 }, { old(1.5), op.functions.echo(1.5) })
    assert.equal(new, op.functions.echo)
  end)

  it("fills in defaults without touching what it is given", function()
    local given = { k = 2 }
    assert.same(
      { k = 2, align = "RIGHT_LEFT" },
      op.with_defaults(ops.records.matrix_set_diag, given)
    )
    assert.same({ k = 2 }, given)
  end)
end)

describe("the built-in records", function()
  it("cover every native op, and are what hop calls", function()
    for name in pairs(require("hop.core").ops) do
      assert.is_function(ops.functions[name], name)
      assert.equal(ops.functions[name], hop[name])
    end
  end)

  it("count the least bytes that each direction moves", function()
    local x, indices = hop.empty({ 4, 5 }), hop.zeros({ 2 }, { dtype = "int64" })
    for name, case in pairs({
      trace = { { x }, { offset = 2 }, { 16, 84 } },
      matrix_diag = { { hop.empty({ 3 }) }, {}, { 48, 24 } },
      matrix_set_diag = { { x, hop.empty({ 4 }) }, {}, { 160, 176 } },
      matrix_diag_part = { { x }, {}, { 32, 96 } },
      gather = { { x, indices }, {}, { 96, 136 } },
      pad = { { x, { { -1, 0 }, { 0, 1 } } }, {}, { 132, 140 } },
      amax = { { x }, { axes = 1, count = true }, { 128, 224 } },
    }) do
      local record, inputs, options = ops.records[name], case[1], case[2]
      local output = inputs[2] and hop[name](inputs[1], inputs[2], options)
        or hop[name](inputs[1], options)
      local saved = { inputs = inputs, output = output }
      assert.same(case[3], { record.bytes(saved, op.with_defaults(record, options)) }, name)
    end
  end)
end)
