-- The built-in ops. Their functions are made here; their records load when first asked for.
local core = require "hop.core"
local op = require "hop.op"

-- Each of these modules returns a list of records. Every other op has a module of its own name,
-- which returns one record, and which lies in the same folder here as the op's file in src/ops/.
local GROUPS = {
  "elementwise.unary",
  "elementwise.binary",
  "elementwise.logic",
  "elementwise.rounding",
  "elementwise.bitwise",
  "elementwise.activations",
  "losses.pointwise",
  "optimizers.steps",
  "reductions.folds",
  "shapes.joins",
}

---@class hop.Ops
---@field functions table<string, function>
---@field records table<integer|string, hop.Record> the forwards, as a list and by name
local ops = { functions = {} }

for name, forward in pairs(core.ops) do
  ops.functions[name] = op.declare(name, forward)
end

-- These write in place, so no tape may see them, and they also take nests of tensors.
for _, name in ipairs({ "adam_step", "sgd_step" }) do
  ops.functions[name] = op.entry(function(...)
    return require("hop.optimizers")[name](...)
  end)
  op.functions[name] = ops.functions[name]
end

---A record's backward is the op's rule in C.
---@param record hop.Record
local function add_backward(record)
  local rule = require("hop.autograd.rules")[record.name]
  record.backward, record.needs, record.saves = rule.backward, rule.needs, rule.saves
end

---The ops with modules of their own come first, by name.
local function load_records()
  local records, members, is_member = {}, {}, {}
  for _, group in ipairs(GROUPS) do
    for _, record in ipairs(require("hop.ops." .. group)) do
      members[#members + 1], is_member[record.name] = record, true
    end
  end
  for _, signature in ipairs(core.signatures()) do
    local name = signature.name
    if not is_member[name] and not name:find "_backward$" then
      records[#records + 1] = require(("hop.ops.%s.%s"):format(signature.family, name))
    end
  end
  for _, record in ipairs(require("hop.array").append(records, members)) do
    records[record.name] = record
    add_backward(record)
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
