-- What a benchmark's results say, as tables of text.
local array = require "hop.array"
local cases = require "hop.bench.cases"
local dtypes = require "hop.check.dtypes"
local verify = require "hop.bench.verify"

local tables = {}

---@class hop.Table
---@field title? string
---@field left integer how many columns hold words; the rest hold figures
---@field [integer] string[] the header, then the rows

---Three significant digits or more, and no exponent.
---@param value? number
---@return string
function tables.figure(value)
  return not value and "-"
    or (value < 10 and "%.2f" or value < 100 and "%.1f" or "%.0f"):format(value)
end

local function percent(share)
  return share and tables.figure(100 * share):gsub("(%.%d)%d$", "%1") .. "%" or "-"
end

---@param result hop.Result
---@return number?
function tables.speedup(result)
  return result.old and result.old.device_us / result.timing.device_us
end

local function device_us(result)
  return result.timing and result.timing.device_us
end

---Geometric means, with a column for each dtype and a row for each group and for all.
---@param group_of fun(case: hop.Case): string
---@param figure_of fun(result: hop.Result): number?
---@return hop.Table?
local function means(title, results, group_of, figure_of)
  local groups, sums = {}, { all = {} }
  for _, result in ipairs(results) do
    local figure, group = figure_of(result), group_of(result.case)
    if figure and not sums[group] then
      groups[#groups + 1], sums[group] = group, {}
    end
    for _, row in ipairs(figure and { sums[group], sums.all } or {}) do
      for _, column in ipairs({ "all", result.case.dtype }) do
        local cell = row[column] or { logs = 0, count = 0 }
        row[column] = {
          logs = cell.logs + math.log(figure --[[@as number]]),
          count = cell.count + 1,
        }
      end
    end
  end
  local header = { "", "all" }
  for _, dtype in ipairs(dtypes.ALL) do
    header[#header + 1] = sums.all[dtype] and dtype or nil
  end
  local made = { title = title, left = 1, header }
  for _, group in ipairs(array.append(groups, { "all" })) do
    local row = { group }
    for i = 2, #header do
      local cell = sums[group][header[i]]
      row[i] = cell and ("%.2f"):format(math.exp(cell.logs / cell.count)) or "-"
    end
    made[#made + 1] = row
  end
  return sums.all.all and made
end

---@param results hop.Result[]
---@return hop.Table?
function tables.mean_times(results)
  return means("Microseconds per call, geometric mean", results, function(case)
    return case.record.name .. " " .. case.direction
  end, device_us)
end

local function described(result, ...)
  local case = result.case
  local marked = cases.arguments(case)
    .. (result.status == "unverified" and " (not verified)" or "")
    .. (result.timing and result.timing.other_stream and " (on the host's clock)" or "")
  return { case.record.name, case.direction, case.dtype, marked, ... }
end

---@param results hop.Result[]
---@return hop.Table[]
function tables.timings(results)
  -- stylua: ignore
  local rows = { left = 4, {
    "op", "direction", "dtype", "shape",
    "device_us", "wall_us", "noise", "launches", "GB/s", "of copy",
  } }
  for _, result in ipairs(results) do
    local timing = result.timing
    rows[#rows + 1] = timing
      and described(
        result,
        tables.figure(timing.device_us),
        tables.figure(timing.wall_us),
        percent(timing.noise),
        tostring(timing.launches or "-"),
        tables.figure(timing.gbps),
        percent(timing.copy_share)
      )
  end
  return { rows[2] and rows, rows[3] and tables.mean_times(results) }
end

---The table that a pull request needs, its means, and the rows that were lost.
---@param results hop.Result[]
---@param against? string the older op or the other library, if it is one
---@return hop.Table[]
function tables.comparison(results, against)
  local old = against and against .. " us" or "old us"
  local header = { "op", "direction", "dtype", "shape", old, "new us", "speed-up" }
  local rows, lost = { left = 4, header }, { title = "Rows lost", left = 4, header }
  for _, result in ipairs(results) do
    local speedup = tables.speedup(result)
    local row = result.timing
      and described(
        result,
        tables.figure(result.old and result.old.device_us),
        tables.figure(result.timing.device_us),
        speedup and ("%.2f"):format(speedup) or "-"
      )
    rows[#rows + 1] = row
    lost[#lost + 1] = result.lost and row or nil
  end
  local speedups = means("Speed-up, geometric mean", results, function(case)
    return case.direction
  end, tables.speedup)
  return { rows[2] and rows, speedups, lost[2] and lost }
end

---How many rows were verified, and what became of the others.
---@param results hop.Result[]
---@param settings hop.RunSettings
---@return string[] lines
function tables.counts(results, settings)
  local counts, judges = { verified = 0, failed = 0 }, {}
  for _, result in ipairs(results) do
    local status = result.status == "unverified"
        and not verify.has_reference(result.case)
        and "bare"
      or result.status
    counts[status], judges[result.judge or "none"] = (counts[status] or 0) + 1, true
    counts.fell_back = result.fell_back and (counts.fell_back or 0) + 1 or counts.fell_back
  end
  local judge = judges.cpu and judges.reference and "the CPU back end or a reference"
    or (judges.cpu or not judges.reference and settings.device ~= "cpu") and "the CPU back end"
    or "the float64 references"
  local lines =
    { ("%d verified against %s, %d failed"):format(counts.verified, judge, counts.failed) }
  for _, other in ipairs({
    { "unverified", "%d timed but not verified: see --reference-limit" },
    { "bare", "%d timed but not verified: the op has no reference" },
    { "fell_back", "%d timed the op's fallback, since none of its kernels ran" },
    { "too large", "%d not run, over %g MB: see --max-mb" },
  }) do
    lines[#lines + 1] = counts[other[1]] and other[2]:format(counts[other[1]], settings.max_mb)
  end
  return lines
end

return tables
