-- Runs the cases of one op until one fails, and reports on that one.
local array = require "hop.array"
local cases = require "hop.check.cases"
local check = require "hop.check"
local merged = require("hop.values").merged
local samples = require "hop.check.samples"
local shrink = require "hop.check.shrink"
local vary = require "hop.check.vary"

local MOST_ELEMENTS = 2 ^ 24 -- they are drawn and compared in Lua

---Why a record cannot be checked, if it cannot.
---@param record hop.Record
---@return string?
local function lack(record, command)
  if command == "check" and not record.reference then
    return "its record has no reference"
  elseif not (record.samples and record.samples[1]) then
    return "its record has no samples"
  end
  local advice = "%s must have a shape for each tensor, got %s;"
    .. " name any other input in the record's constants or lists"
  for _, sample in ipairs(array.append(array.append({}, record.samples), record.errors or {})) do
    local opened, _, tensors = pcall(samples.open, record, sample)
    if not opened or not samples.are_shapes(tensors) then
      return advice:format("a sample", samples.spell(sample))
    elseif samples.size(record, sample) > MOST_ELEMENTS then
      return "a sample's tensor may have at most 2^24 elements, got " .. samples.spell(sample)
    end
  end
  return nil
end

---@param case hop.CheckCase
local function is_fair(record, case)
  local settings = merged({ dtype = check.dtypes(record, false, case.sample)[1] }, case.settings)
  return not case.is_varied or select(2, vary.try(record, case.sample, settings))
end

---@param case hop.CheckCase
local function describe(case, why)
  local settings, parts = case.settings, {}
  if case.checker == "sample" then
    parts = { settings.backward and "backward" or "forward", settings.dtype }
    parts[3] = settings.layout or "contiguous"
  elseif settings.values == "tied" then
    parts = { "with equal elements moved together as one input" }
  end
  local origin = case.checker == "refusal" and "errors[%d]"
    or case.is_varied and "from a variation on samples[%d]"
    or "from samples[%d]"
  parts[#parts + 1] = origin:format(case.origin)
  return ("%s\n(%s)"):format(why, table.concat(parts, ", "))
end

---@param command "check"|"gradcheck"
---@param record hop.Record
---@param options hop.CheckOptions
---@param files string[] that define the ops
---@return integer passed how many cases did
---@return string? failure what went wrong, and a script that shows it
return function(command, record, options, files)
  if command == "gradcheck" and not record.backward then
    return 0
  end
  local passed, lacking = 0, lack(record, command)
  if lacking then
    return 0, lacking
  end
  for _, case in ipairs(cases[command](record, options)) do
    local _, why = check[case.checker](record, case.sample, case.settings)
    if not why then
      passed = passed + 1
    elseif is_fair(record, case) then
      case, why = shrink.case(record, case, why)
      return passed, describe(case, why) .. "\n\n" .. shrink.script(record, case, files)
    end
  end
  return passed
end
