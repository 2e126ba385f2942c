-- Makes a failing case as small and plain as it can, and writes it as a script.
local Trial = require "hop.check.trial"
local array = require "hop.array"
local check = require "hop.check"
local fair = require "hop.check.fair"
local faults = require "hop.check.faults"
local hop = require "hop"
local merged = require("hop.values").merged
local samples = require "hop.check.samples"
local sorted_keys = require("hop.values").sorted_keys
local test_runtime = require "hop.check.test_runtime"

local shrink = {}

local HOPSH = test_runtime.simulated_wave and test_runtime.hopsh(test_runtime.simulated_wave)
  or "hopsh"

local SEEDS, MOST_SPELLED = 3, 64

-- The work that shrinking may take, and what a run costs beyond its elements.
local BUDGET, OVERHEAD = 150000, 100

---A message without its particulars, so that shrinking keeps to the fault that it started with.
local function kind_of(message)
  return (message:gsub("%b[]", ""):gsub("%d", ""):match "^[^:]*:? *%a*")
end

---Lengths to try in place of one, the shortest first. False drops the axis.
local function shorter(length)
  local lengths, cut = {}, length - 1
  while cut >= 1 do
    lengths[#lengths + 1] = length - cut
    cut = math.floor(cut / 2)
  end
  return length == 1 and { false } or lengths
end

---Calls `try` with each simpler sample and settings, until it takes one.
---@param case hop.CheckCase
---@return boolean taken
local function try_simpler(record, case, try)
  local sample, settings = case.sample, case.settings
  for _, name in ipairs({ "out", "layout" }) do
    local plain = merged(settings)
    plain[name] = nil
    if settings[name] and try(sample, plain) then
      return true
    end
  end
  for which, shape in ipairs(select(2, samples.open(record, sample))) do
    for axis = 1, #shape do
      for _, length in ipairs(shorter(shape[axis])) do
        for _, resized in ipairs(samples.resized(record, sample, which, axis, length)) do
          if try(resized, settings) then
            return true
          end
        end
      end
    end
  end
  for _, name in ipairs(sorted_keys(record.options or {})) do
    local without = merged(sample)
    without[name] = nil
    if sample[name] ~= nil and try(without, settings) then
      return true
    end
  end
  return false
end

---The sample with its values written out, if they are few.
---@param case hop.CheckCase
local function with_values(record, case)
  local sample, tensors = samples.open(record, case.sample)
  local implied = case.checker == "gradient" and { dtype = "float64", values = "tame" } or {}
  local drawn, trial = pcall(Trial.new, record, sample, merged(implied, case.settings))
  for i, tensor in ipairs(drawn and tensors or {}) do
    if array.count(tensor) <= MOST_SPELLED then
      tensor.values = trial.operands[i].guarded.values
    end
  end
  return sample
end

---@param record hop.Record
---@param case hop.CheckCase
---@param why string it failed
---@return hop.CheckCase smaller, string why
function shrink.case(record, case, why)
  local kind, spent = kind_of(why), 0
  local function try(sample, settings, seeds)
    for attempt = 0, spent < BUDGET and (seeds or SEEDS) - 1 or -1 do
      local seeded = merged(settings, { seed = (settings.seed or 0) + attempt })
      if faults.before_case then
        faults.before_case(merged(case, { sample = sample, settings = seeded }))
      end
      local passed, why_not = check[case.checker](record, sample, seeded)
      spent = spent + OVERHEAD + samples.size(record, sample)
      if why_not and kind_of(why_not) == kind then
        if record.reference and not fair.try(record, sample, seeded) then
          return false
        end
        case, why = merged(case, { sample = sample, settings = seeded }), why_not
        return true
      elseif not passed then
        return false
      end
    end
    return false
  end
  if case.checker ~= "refusal" and faults.is_device_alive() then
    repeat
    until not try_simpler(record, case, try)
    spent = 0
    try(with_values(record, case), case.settings, 1)
  end
  return case, why
end

---@param record hop.Record
---@param case hop.CheckCase
---@param files string[] that define the ops
---@return string
function shrink.script(record, case, files)
  local name = samples.spell(record.name)
  local list = case.checker == "refusal" and "errors" or "samples"
  local original = case.origin
    and ('require("hop.op").records[%s].%s[%d]'):format(name, list, case.origin)
  local lines = {
    ("-- Run this with %s to see the failure again."):format(HOPSH),
    'local check = require "hop.check"',
    ("hop.set_device(%s)"):format(samples.spell(hop.device())),
  }
  for _, path in ipairs(files) do
    lines[#lines + 1] = ("dofile(%s)"):format(samples.spell(path))
  end
  return table.concat(
    array.append(lines, {
      "local sample = " .. samples.spell(case.sample, original),
      "local settings = " .. samples.spell(case.settings),
      ("assert(check.%s(%s, sample, settings))"):format(case.checker, name),
    }),
    "\n"
  )
end

return shrink
