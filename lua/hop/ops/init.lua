-- The built-in ops. Their functions are made here; their records load when first asked for.
local core = require "hop.core"
local op = require "hop.op"

-- Each returns a list of records. Any other op has a module of its own name, which returns one.
local FAMILIES = { "unary", "binary", "logic", "folds", "joins" }

---@class hop.Ops
---@field functions table<string, function>
---@field records table<integer|string, hop.Record> the forwards, as a list and by name
local ops = { functions = {} }

for name, forward in pairs(core.ops) do
  ops.functions[name] = op.declare(name, forward)
end

---The ops with modules of their own come first, by name.
local function load_records()
  local records, members, is_member = {}, {}, {}
  for _, family in ipairs(FAMILIES) do
    for _, record in ipairs(require("hop.ops." .. family)) do
      members[#members + 1], is_member[record.name] = record, true
    end
  end
  for _, name in ipairs(require("hop.values").sorted_keys(core.ops)) do
    if not is_member[name] and not name:find "_backward$" then
      records[#records + 1] = require("hop.ops." .. name)
    end
  end
  for _, record in ipairs(require("hop.array").append(records, members)) do
    records[record.name] = record
    op.builtin(record)
  end
  return records
end

return setmetatable(ops, {
  __index = function(_, key)
    if key == "records" then
      ops.records = load_records()
      return ops.records
    end
  end,
})
