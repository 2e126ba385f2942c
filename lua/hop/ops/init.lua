-- The built-in ops. Each has a file here, which defines its backward and returns its record.
local op = require "hop.op"

local NAMES = {
  "trace",
  "matrix_diag",
  "matrix_set_diag",
  "matrix_diag_part",
  "gather",
  "pad",
  "amax",
  "amin",
}

---@type table<string, function>
local functions = {}

---The forwards, as a list and by name.
---@type table<integer|string, hop.Record>
local records = {}

for i, name in ipairs(NAMES) do
  local record = require("hop.ops." .. name)
  records[i], records[name] = record, record
  functions[name] = op.define(record)
  functions[name .. "_backward"] = op.functions[name .. "_backward"]
end

return { functions = functions, records = records }
