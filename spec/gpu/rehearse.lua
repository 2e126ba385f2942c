-- Prints, as JSON, what each case launches on a device the size of an H100. See rehearsal.lua.
local Trial = require "spec.gpu.trial"
local cases = require "spec.gpu.cases"
local core = require "hop.core"
local dtypes = require "hop.check.dtypes"
local json = require "dkjson"
local launches = require "spec.gpu.launches"

local function dtypes_of(case)
  if not case.family then
    return { case.dtype }
  end
  local is_backward = type(case.op) == "string" and case.op:find "_backward$"
  return (is_backward or case.floats_only) and dtypes.FLOATS or dtypes.ALL
end

local calls = {}
for _, case in ipairs(cases.all(cases.CARD_SCALE)) do
  for _, dtype in ipairs(dtypes_of(case)) do
    calls[#calls + 1] = {
      name = case.name,
      dtype = dtype,
      reaches = dtype == case.dtype and case.reaches or nil,
      wide_loads = case.wide_loads,
      launches = launches.of(Trial.rehearsal(case, "gpu", dtype)),
    }
    collectgarbage()
  end
end
calls[#calls + 1] = {
  name = "the timer's delay",
  dtype = "no dtype",
  reaches = "delay",
  launches = launches.of(function()
    core.start_timer("gpu", 1)
  end),
}
print(json.encode(calls))
