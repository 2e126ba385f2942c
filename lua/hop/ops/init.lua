-- The built-in ops. Their functions are made here; their records load when first asked for.
local core = require "hop.core"
local op = require "hop.op"

-- Each returns a record, or a list of them.
local MODULES = {
  "trace",
  "matrix_diag",
  "matrix_set_diag",
  "matrix_diag_part",
  "gather",
  "pad",
  "amax",
  "amin",
  "unary",
  "binary",
  "logic",
  "folds",
  "joins",
}

---@class hop.Ops
---@field functions table<string, function>
---@field records table<integer|string, hop.Record> the forwards, as a list and by name
local ops = { functions = {} }

for name, forward in pairs(core.ops) do
  ops.functions[name] = op.declare(name, forward)
end

local function load_records()
  local records = {}
  for _, name in ipairs(MODULES) do
    local loaded = require("hop.ops." .. name)
    for _, record in ipairs(loaded.name and { loaded } or loaded) do
      records[#records + 1], records[record.name] = record, record
      op.builtin(record)
    end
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
