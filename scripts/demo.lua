-- Runs each of MIOpen's ops both ways, checks it against its float64 reference, and times it.
--
--   make demo
local case_table = require "hop.bench.case_table"
local core = require "hop.core"
local hop = require "hop"
local verify = require "hop.bench.verify"
local workload = require "hop.bench.workload"

local CASES = case_table.parse [[
op,               direction, dtype,    shape,      axes, indices_shape, pads,    k
trace,            fwd,       float32,  1024 1024
trace,            bwd,       float32,  1024 1024
matrix_diag,      fwd,       float16,  64 128
matrix_diag,      bwd,       float16,  64 128
matrix_set_diag,  fwd,       bfloat16, 64 128 128,     ,              ,        , -1 1
matrix_set_diag,  bwd,       bfloat16, 64 128 128,     ,              ,        , -1 1
matrix_diag_part, fwd,       float64,  64 128 128,     ,              ,        , 2
matrix_diag_part, bwd,       float64,  64 128 128,     ,              ,        , 2
gather,           fwd,       float32,  4096 256,      0, 4096
gather,           bwd,       float32,  4096 256,      0, 4096
pad,              fwd,       float16,  1020 1020,      ,              , 2 2 2 2
pad,              bwd,       float16,  1020 1020,      ,              , 2 2 2 2
amax,             fwd,       float32,  1024 1024,     1
amax,             bwd,       float32,  1024 1024,     1
amin,             fwd,       bfloat16, 1024 1024,     0
amin,             bwd,       bfloat16, 1024 1024,     0
]]
local FORMAT = "%-27s%-10s%-16s%-8s%10s"

local device = hop.device()

--- Returns the microseconds that one call takes.
---@param case hop.Case
---@return number
local function check_and_time(case)
  local load = workload.build(case, device)
  verify.check(load, "reference")
  return hop.bench(load.call).device_us
end

io.stdout:setvbuf "line"
print(("hop on %s\n"):format(core.describe(device)))
print(FORMAT:format("op", "dtype", "input shape", "check", "us / call"))
local failures = 0
for _, case in ipairs(CASES) do
  local name = case.record.name .. (case.direction == "bwd" and "_backward" or "")
  local shape = table.concat(case.sample[case.record.inputs[1]], " x ")
  local ok, outcome = pcall(check_and_time, case)
  if ok then
    print(FORMAT:format(name, case.dtype, shape, "ok", ("%.1f"):format(outcome)))
  else
    print(FORMAT:format(name, case.dtype, shape, "FAILED", "") .. "\n  " .. tostring(outcome))
    failures = failures + 1
  end
end
print(("\n%d of %d agree with the reference in every element."):format(#CASES - failures, #CASES))
os.exit(failures == 0 and 0 or 1)
