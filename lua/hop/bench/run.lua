-- Verifies and times cases, alone or against an older op or run.
local bench = require "hop.bench"
local cases = require "hop.bench.cases"
local finally = require "hop.finally"
local hop = require "hop"
local observers = require "hop.kernel.observers"
local streams = require "hop.bench.streams"
local traffic = require "hop.bench.traffic"
local verify = require "hop.bench.verify"
local workload = require "hop.bench.workload"

local run = {}

---@class hop.RunSettings
---@field device string
---@field reference_limit number
---@field max_mb? number
---@field cache? "warm"|"cold"
---@field bandwidth? boolean whether to measure a copy, and give GB/s
---@field against? hop.Record

---@class hop.Result
---@field case hop.TabledCase
---@field status "verified"|"unverified"|"too large"|"unsupported"|"failed"
---@field judge? "cpu"|"reference"
---@field message? string why it failed
---@field timing? hop.Timing
---@field old? { op: string, device_us: number, noise: number }
---@field lost? boolean
---@field fell_back? boolean whether the op has kernels for this direction, and none was timed
---@field timed_by? string the library and the expression, if they were not hop's

-- Two runs of one kernel differ by up to this much, however quiet each was.
local DRIFT = { cpu = { share = 0.10, us = 1 }, gpu = { share = 0.05, us = 0.15 } }
local RETRIES = 4
-- Noise only lengthens a run, so even a wild one cannot excuse a row that takes half as long again.
local MOST_NOISE = 0.5

---Whether `new` is slower than `old` by more than both drift and `noise`.
---@param new { device_us: number }
---@param old { device_us: number }
---@param noise number
---@param device string
---@return boolean
local function is_loss(new, old, noise, device)
  local drift = DRIFT[device:sub(1, 3)]
  local share = math.max(drift.share, math.min(noise, MOST_NOISE))
  return new.device_us - old.device_us > math.max(share * old.device_us, drift.us)
end

---The same call of another op, whose inputs may have other names.
---@param case hop.Case
---@param record hop.Record
---@return hop.Case
local function recast(case, record)
  local other = { record = record, sample = cases.options(case) }
  for i, name in ipairs(record.inputs) do
    other.sample[name] = case.sample[case.record.inputs[i]]
  end
  for _, field in ipairs({ "row", "direction", "dtype", "layout", "distribution" }) do
    other[field] = case[field]
  end
  return other
end

---Whether a call of a user's op passes over all the kernels that it has for that direction.
---@param case hop.Case
---@param call function
local function falls_back(case, call)
  local wanted, has_kernel = case.direction == "fwd" and "forward" or "backward", false
  for _, entry in ipairs(not case.record.name:find "^extra%." and case.record.kernels or {}) do
    has_kernel = has_kernel or entry[wanted] ~= nil
  end
  if not has_kernel then
    return false
  end
  local served, outer = false, observers.entry
  function observers.entry(record, direction, _, serves, chosen)
    served = served or serves and record == case.record and direction == wanted
    return chosen
  end
  finally(function()
    observers.entry = outer
  end, call)
  return not served
end

---@param case hop.Case
---@param settings hop.RunSettings
---@return fun(): hop.Timing time
---@return fun() verify_again
---@return "cpu"|"reference"|nil judge
---@return boolean fell_back
local function prepare(case, settings)
  local judge = verify.judge(case, settings.device, settings.reference_limit)
  if case.record.user and settings.device ~= "cpu" then
    streams.need_in_order(workload.build(case, settings.device))
  end
  local load = workload.build(case, settings.device)
  if judge then
    verify.check(load, judge)
  end
  local options = { device = settings.device, cache = settings.cache }
  options.bytes = settings.bandwidth and traffic(load) or nil
  collectgarbage()
  local function time()
    return bench.bench(load.call, options)
  end
  local function verify_again()
    if judge then
      verify.check_again(load, judge)
    end
  end
  return time, verify_again, judge, falls_back(case, load.call)
end

---Calls `f`, and says in its errors that they are the baseline's.
local function for_baseline(settings, f, ...)
  local ok, first, second = pcall(f, ...)
  if not ok then
    error(("--against %s: %s"):format(settings.against.name, first), 0)
  end
  return first, second
end

local function faster(a, b)
  return b.device_us < a.device_us and b or a
end

---@param result hop.Result
---@param settings hop.RunSettings
local function measure(result, settings)
  local case = result.case
  if workload.is_over(case, settings.device, settings.max_mb) then
    result.status = "too large"
    return
  end
  local time, verify_again, judge, fell_back = prepare(case, settings)
  local old, old_op, time_old, verify_old = case.earlier, case.record.name, nil, nil
  if settings.against then
    time_old, verify_old = for_baseline(settings, prepare, recast(case, settings.against), settings)
    old, old_op = time_old(), settings.against.name
  end
  local timing = time()
  -- Other work on the machine only slows a run down: it can feign a loss, or hide one in noise.
  for _ = 1, RETRIES do
    if old and is_loss(timing, old, 0, settings.device) then
      old, timing = time_old and faster(old, time_old()) or old, faster(timing, time())
    end
  end
  verify_again()
  if verify_old then
    for_baseline(settings, verify_old)
  end
  result.status, result.judge, result.timing = judge and "verified" or "unverified", judge, timing
  result.fell_back = fell_back
  if old then
    result.old = { op = old_op, device_us = old.device_us, noise = old.noise }
    result.lost = is_loss(timing, old, timing.noise + old.noise, settings.device)
  end
end

---@param case hop.Case
---@param settings hop.RunSettings
---@return hop.Result
function run.case(case, settings)
  local result = { case = case }
  local ok, problem = pcall(measure, result, settings)
  if not ok then
    pcall(hop.sync) -- so that a pending fault is not blamed on the next row
    result.status, result.message = "failed", tostring(problem)
  end
  collectgarbage()
  return result
end

---@param case hop.Case
---@return string
function run.label(case)
  return ("row %d: %s"):format(case.row, cases.describe(case))
end

---@param result hop.Result
---@return string
function run.outcome(result)
  local time = result.timing and (", %.2f us"):format(result.timing.device_us) or ""
  return result.status .. time .. (result.fell_back and ", without its kernels" or "")
end

return run
