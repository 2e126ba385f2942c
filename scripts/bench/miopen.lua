-- Verifies and times hop on the cases that MIOpen published, or on another table.
--
--   build/hopsh scripts/bench/miopen.lua --help
local folder = arg[0]:match "^(.*/)" or "./"
package.path = folder .. "../?.lua;" .. package.path

local case_table = require "bench.case_table"
local core = require "hop.core"
local hop = require "hop"
local parser = require "bench.options"
local summary = require "bench.summary"
local timer = require "hop.timer"
local verify = require "bench.verify"
local workload = require "bench.workload"

local CPU_MAX_MB = 256

local options = parser:parse(arg)
local device = hop.device()
local max_mb = options.max_mb or (device == "cpu" and CPU_MAX_MB or math.huge)

local function any(list, test)
  for _, item in ipairs(list) do
    if test(item) then
      return true
    end
  end
  return false
end

---@param case bench.Case
local function is_chosen(case)
  local function is_op(op)
    return op == case.op
  end
  local function has_row(range)
    return range.first <= case.row and case.row <= range.last
  end
  return (not options.ops or any(options.ops, is_op))
    and (not options.rows or any(options.rows, has_row))
    and (options.direction or case.direction) == case.direction
    and (options.dtype or case.dtype) == case.dtype
end

---@param case bench.Case
---@return "verified"|"unverified"|"too large" outcome
---@return number? us
local function run(case)
  if workload.largest_bytes(case) > max_mb * 1e6 then
    return "too large"
  end
  local load <close> = workload.build(case, device)
  local affordable = device ~= "cpu" or workload.elements(case) <= options.reference_limit
  if affordable then
    verify.check(load, device == "cpu" and "reference" or "cpu")
  end
  return affordable and "verified" or "unverified", timer.device_us(load.call, device)
end

---@param case bench.Case
local function describe(case)
  local shape = table.concat(case.shape, ", ")
  return ("row %d: %s %s %s [%s]"):format(case.row, case.op, case.direction, case.dtype, shape)
end

local readable, cases = pcall(case_table.read, options.cases or folder .. "cases/miopen.csv")
if not readable then
  io.stderr:write(cases, "\n")
  os.exit(1)
end
local chosen = {}
for _, case in ipairs(cases) do
  chosen[#chosen + 1] = is_chosen(case) and case or nil
end
if #chosen == 0 then
  io.stderr:write "no row matches\n"
  os.exit(1)
end

io.stdout:setvbuf "line"
print(core.describe(device))
local timings, counts = {}, { verified = 0, unverified = 0, ["too large"] = 0, failed = 0 }
for i = 1, #chosen, options.every do
  local case = chosen[i]
  local ok, outcome, us = pcall(run, case)
  if not ok then
    print(("FAILED %s: %s"):format(describe(case), outcome))
    outcome = "failed"
  elseif options.verbose then
    print(("%s: %s%s"):format(describe(case), outcome, us and (", %.2f us"):format(us) or ""))
  end
  counts[outcome] = counts[outcome] + 1
  timings[#timings + 1] = us and { case = case, us = us }
end

if #timings > 0 then
  summary.print(timings)
end
local against = device == "cpu" and "the float64 references" or "the CPU back end"
print(("%d verified against %s, %d failed"):format(counts.verified, against, counts.failed))
if counts.unverified > 0 then
  print(("%d timed but not verified: see --reference-limit"):format(counts.unverified))
end
if counts["too large"] > 0 then
  print(("%d not run, over %g MB: see --max-mb"):format(counts["too large"], max_mb))
end
os.exit(counts.failed == 0 and #timings > 0 and 0 or 1)
