-- Prints the geometric means of timed cases, by op and dtype.
local case_table = require "bench.case_table"

local summary = {}

---@alias bench.Timing { case: bench.Case, us: number }

---@param timings bench.Timing[]
---@param wanted table<string, string> The fields that a case must have to count.
---@return string
local function geometric_mean(timings, wanted)
  local logs, count = 0, 0
  for _, timing in ipairs(timings) do
    local counts = true
    for field, value in pairs(wanted) do
      counts = counts and timing.case[field] == value
    end
    if counts then
      logs, count = logs + math.log(timing.us), count + 1
    end
  end
  return count > 0 and ("%.2f"):format(math.exp(logs / count)) or "-"
end

---@param timings bench.Timing[]
function summary.print(timings)
  local dtypes = {}
  for _, dtype in ipairs(case_table.DTYPES) do
    dtypes[#dtypes + 1] = geometric_mean(timings, { dtype = dtype }) ~= "-" and dtype or nil
  end
  local format = "%-22s" .. ("%11s"):rep(#dtypes + 1)

  local function print_group(name, wanted)
    local cells = { geometric_mean(timings, wanted) }
    for _, dtype in ipairs(dtypes) do
      wanted.dtype = dtype
      cells[#cells + 1] = geometric_mean(timings, wanted)
    end
    if cells[1] ~= "-" then
      print(format:format(name, table.unpack(cells)))
    end
  end

  print "Microseconds per call, geometric mean:"
  print(format:format("", "all", table.unpack(dtypes)))
  for _, op in ipairs(case_table.OPS) do
    for _, direction in ipairs({ "fwd", "bwd" }) do
      print_group(op .. " " .. direction, { op = op, direction = direction })
    end
  end
  print_group("all", {})
end

return summary
