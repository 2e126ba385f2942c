-- Which samples to run, in which dtypes and layouts. Each new pair of those may cost a GPU a
-- kernel, so by default they rotate: every one is met, but not with every sample.
local array = require "hop.array"
local check = require "hop.check"
local dtypes = require "hop.check.dtypes"
local layouts = require "hop.check.layouts"
local merged = require("hop.values").merged
local samples = require "hop.check.samples"
local vary = require "hop.check.vary"

---One call of a checker.
---@class hop.CheckCase
---@field checker "sample"|"refusal"|"gradient" its name in `hop.check`
---@field sample hop.Sample
---@field settings hop.CheckSettings
---@field origin integer the position, in the record's samples or errors, of what it comes from
---@field is_varied? boolean

---@class hop.CheckOptions
---@field seed? integer
---@field dtypes? string[] the only ones to use
---@field layouts? string[] likewise
---@field full? boolean every dtype in every layout
---@field order? integer of the derivatives

local cases = {}

local SMALL, LARGE = 2048, 20000

local function nth(list, n)
  return list[n % #list + 1]
end

---@param options hop.CheckOptions
local function chosen_dtypes(record, backward, sample, options)
  local wanted, chosen = {}, {}
  for _, dtype in ipairs(options.dtypes or dtypes.ALL) do
    wanted[dtype] = true
  end
  for _, dtype in ipairs(check.dtypes(record, backward, sample)) do
    chosen[#chosen + 1] = wanted[dtype] and dtype or nil
  end
  return chosen
end

---A record's samples, and for a user's op the variations on them.
---@param record hop.Record
---@param options hop.CheckOptions
---@return { sample: hop.Sample, values: string?, origin: integer, is_varied: boolean? }[]
local function subjects(record, options)
  local found = {}
  for origin, sample in ipairs(record.samples) do
    found[origin] = { sample = sample, origin = origin }
  end
  local function settings_of(sample)
    local dtype = chosen_dtypes(record, false, sample, options)[1]
    return { dtype = dtype or check.dtypes(record, false, sample)[1], seed = options.seed }
  end
  for _, variation in ipairs(record.user and vary.all(record, settings_of) or {}) do
    found[#found + 1] = merged(variation, { is_varied = true })
  end
  return found
end

---Pairs of a dtype and a layout for one sample. `turn` counts the pairs that have gone before.
---@param options hop.CheckOptions
---@return string[][] pairs, integer turn
local function combinations(record, subject, taken, options, turn)
  local names, size, chosen =
    options.layouts or layouts.NAMES, samples.size(record, subject.sample), {}
  -- Wide accesses need aligned rows, so that is where each dtype has a path of its own.
  for _, dtype in ipairs((options.full or record.user) and taken or {}) do
    for i = 1, options.full and size <= LARGE and #names or 1 do
      chosen[#chosen + 1] = { dtype, names[i] }
    end
  end
  local rotated = size > (subject.is_varied and SMALL or LARGE) and 1 or 2
  if options.full and size <= LARGE then
    rotated = 0
  elseif record.user and size <= SMALL and not subject.is_varied then
    rotated = #names
  elseif not record.user then
    rotated = math.max(rotated, math.ceil(#names / #record.samples))
  end
  for i = turn, turn + rotated - 1 do
    chosen[#chosen + 1] = { nth(taken, i + math.floor(i / #names)), nth(names, i) }
  end
  -- Only where their layouts differ can one tensor be read with the strides of another.
  for i = 1, record.user and rotated == #layouts.NAMES and 3 or 0 do
    chosen[#chosen + 1] = { nth(taken, turn + i), "mixed" }
  end
  return chosen, turn + rotated
end

local function new_case(checker, subject, settings)
  settings.values = subject.values
  return {
    checker = checker,
    sample = subject.sample,
    settings = settings,
    origin = subject.origin,
    is_varied = subject.is_varied,
  }
end

---@param options hop.CheckOptions
---@return hop.CheckCase[]
local function in_direction(record, all, backward, options)
  local found, seed = {}, options.seed or 0
  local turn = seed % 64
  for _, subject in ipairs(all) do
    local taken, chosen = chosen_dtypes(record, backward, subject.sample, options), {}
    if taken[1] then
      chosen, turn = combinations(record, subject, taken, options, turn)
    end
    for _, pair in ipairs(chosen) do
      local settings = { dtype = pair[1], layout = pair[2], seed = seed % 65521 * 1009 + #found }
      -- hop.op gives `out` to an op that does not take it, by a copy that needs no checking.
      local takes_out = not record.user or (record.options or {}).out ~= nil
      settings.backward = backward or nil
      settings.out = not backward and takes_out and #found % 3 == 2 and pair[2] or nil
      found[#found + 1] = new_case("sample", subject, settings)
    end
  end
  return found
end

---Both directions against the references, and the refusals.
---@param record hop.Record
---@param options hop.CheckOptions
---@return hop.CheckCase[]
function cases.check(record, options)
  local all = subjects(record, options)
  local found = in_direction(record, all, false, options)
  array.append(found, record.backward and in_direction(record, all, true, options) or {})
  for origin, sample in ipairs(found[1] and record.errors or {}) do
    local dtype = check.dtypes(record, false, sample)[1]
    found[#found + 1] = new_case("refusal", { sample = sample, origin = origin }, { dtype = dtype })
  end
  return found
end

---Differences show that the backward is right in float64. That it is the same in other dtypes and
---layouts completes the proof.
---@param record hop.Record
---@param options hop.CheckOptions
---@return hop.CheckCase[]
function cases.gradcheck(record, options)
  if not record.backward then
    return {}
  end
  local all, differenced = subjects(record, options), {}
  for i, subject in ipairs(all) do
    if check.dtypes(record, true, subject.sample)[1] then
      local settings = { seed = (options.seed or 0) % 65521 * 1009 + i, order = options.order }
      differenced[#differenced + 1] = new_case("gradient", subject, settings)
    end
  end
  local found = record.reference and in_direction(record, all, true, options) or {}
  return array.append(found, differenced)
end

return cases
