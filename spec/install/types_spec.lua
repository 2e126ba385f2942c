-- Holds the definitions for editors, in types/, to what hop really has.
local core = require "hop.core"
local hop = require "hop"
local host = require "spec.support.host"

---Each class's parents, and the text after the name of each of its fields.
local function read_classes()
  local classes, current = {}, nil
  local written = "ls types/*.lua | grep -v /ops.lua | xargs cat"
  local generated = host.build .. "/hopsh scripts/describe_ops.lua types"
  for line in host.run(written .. " && " .. generated).stdout:gmatch "[^\n]+" do
    local name, parents = line:match "^%-%-%-@class ([%w._]+)(.*)"
    local field, text = line:match "^%-%-%-@field ([%w_]+)%?? (.*)"
    if name then
      classes[name], current = { parents = parents, fields = {} }, name
    elseif field then
      classes[current].fields[field] = text
    end
  end
  return classes
end

local function names(...)
  local set = {}
  for _, named in ipairs({ ... }) do
    for name in pairs(named) do
      set[name] = true
    end
  end
  return set
end

describe("the type definitions", function()
  local classes = read_classes()
  local everything = names(hop)

  local function fields_of(name, fields)
    fields = fields or {}
    for field, text in pairs(classes[name].fields) do
      fields[field] = text
    end
    for parent in classes[name].parents:gmatch "[%w.]+" do
      fields_of(parent, fields)
    end
    return fields
  end

  it("name all that the module has, and no more", function()
    assert.same(everything, names(fields_of "hop"))
  end)

  it("name every method and property of a tensor, and no more", function()
    local t, members = hop.zeros({}, { device = "cpu" }), names(core.properties)
    for name in pairs(everything) do
      members[name] = members[name] or t[name] and true
    end
    members.concat, members.stack = nil, nil -- their first argument is a list
    assert.same(members, names(fields_of "hop.Tensor"))
  end)

  it("name every operator of a tensor, and no more", function()
    local declared, defined = {}, {}
    for event in host.run("cat types/tensor.lua").stdout:gmatch "@operator (%a+)" do
      declared[event] = true
    end
    local events = "add sub mul div pow idiv mod band bor bxor shl shr unm bnot concat len call"
    for event in events:gmatch "%a+" do
      defined[event] = core.tensor_metatable["__" .. event] and true
    end
    assert.same(defined, declared)
  end)

  it("name every field of a record that hop.op takes, and no more", function()
    local _, message = pcall(hop.op, { unknown = true })
    local taken = {}
    for field in message:match("which is none of (.*)"):gmatch "[%w_]+" do
      taken[field] = true
    end
    assert.same(taken, names(fields_of "hop.Record"))
  end)

  it("give each op its inputs and options", function()
    local functions = fields_of "hop"
    for _, record in ipairs(require("hop.ops").records) do
      local inputs, options = functions[record.name]:match "^fun%((.*)o%?: ([%w._]+)%)"
      assert.equal(table.concat(record.inputs, ", ") .. ", ", (inputs:gsub("%??: [^,]+", "")))
      local known = names(record.options or {}, { out = true })
      known.axis, known.axes = known.axis or known.axes, known.axis or known.axes
      assert.same(known, names(fields_of(options)))
    end
  end)
end)
