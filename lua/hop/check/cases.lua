-- Which samples to run, in which dtypes and layouts. Each new pair of those may cost a GPU a
-- kernel, so by default they rotate: every one is met, but not with every sample.
local array = require "hop.array"
local check = require "hop.check"
local dtypes = require "hop.check.dtypes"
local extremes = require "hop.check.extremes"
local layouts = require "hop.check.layouts"
local samples = require "hop.check.samples"
local subjects = require "hop.check.subjects"
local tolerance = require "hop.check.tolerance"

---One call of a checker.
---@class hop.CheckCase
---@field checker "sample"|"refusal"|"gradient" its name in `hop.check`
---@field sample hop.Sample
---@field settings hop.CheckSettings
---@field origin? integer the position, in the record's samples or errors, of what it comes from
---@field is_varied? boolean

---@class hop.CheckOptions
---@field seed? integer
---@field dtypes? string[] the only ones to use
---@field layouts? string[] likewise
---@field full? boolean every dtype in every layout
---@field order? integer of the derivatives
---@field share? hop.Share the only cases to run
---@field announce? fun(case: string) is given a script for each case, before that runs

---One of `count` parts of an op's cases, numbered from 1.
---@alias hop.Share { number: integer, count: integer }

local cases = {}

local SMALL, LARGE = 2048, 20000

-- This many samples of up to this size meet each style of extreme values in every dtype.
local THOROUGH, THOROUGH_SIZE = 3, 300
-- Each of those meets a style with at least this many elements in all, or else this many times.
local ENOUGH_ELEMENTS, MOST_RUNS = 96, 16
-- What can go wrong between the blocks of a long axis.
local FOR_LONG_AXES = { "larger", "huge negative", "some NaN", "trailing NaN", "leading -inf" }
-- Differences are reliable on these.
local FOR_DIFFERENCES = { "round", "large", "small" }

local function nth(list, n)
  return list[n % #list + 1]
end

---The seed of the first case. The others count up from it.
---@param options hop.CheckOptions
---@return integer
local function first_seed(options)
  return (options.seed or 0) % 65521 * 1009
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
  -- With an axis of length 1 a layout may collapse into one that needs kernels of its own.
  if options.full and size <= LARGE or subject.values == "shortened" then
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
  settings.values = settings.values or subject.values
  return {
    checker = checker,
    sample = subject.sample,
    settings = settings,
    origin = subject.origin,
    is_varied = subject.is_varied or extremes.STYLES[settings.values] ~= nil,
  }
end

---@param options hop.CheckOptions
---@return hop.CheckCase[]
local function in_direction(record, all, backward, options)
  local found, turn = {}, (options.seed or 0) % 64
  for _, subject in ipairs(all) do
    local taken, chosen = subjects.dtypes(record, backward, subject.sample, options), {}
    if taken[1] then
      chosen, turn = combinations(record, subject, taken, options, turn)
    end
    for _, pair in ipairs(chosen) do
      local settings = { dtype = pair[1], layout = pair[2], seed = first_seed(options) + #found }
      -- hop.op gives `out` to an op that does not take it, by a copy that needs no checking.
      local takes_out = not record.user or (record.options or {}).out ~= nil
      settings.backward = backward or nil
      settings.out = not backward and takes_out and #found % 3 == 2 and pair[2] or nil
      found[#found + 1] = new_case("sample", subject, settings)
    end
  end
  return found
end

---The dtypes in which a subject's ordinary cases have it in `layout`. Extreme values keep to those,
---so that they cost a GPU no kernel. Only the first sample of a built-in op meets every float.
---@param ordinary hop.CheckCase[]
local function dtypes_for_extremes(record, subject, layout, ordinary, options)
  local taken, is_met = {}, {}
  for _, case in ipairs(ordinary) do
    if case.sample == subject.sample and case.settings.layout == layout then
      is_met[case.settings.dtype] = true
    end
  end
  for _, dtype in
    ipairs(subjects.dtypes(record, ordinary[1].settings.backward, subject.sample, options))
  do
    local is_float = dtypes.FORMATS[dtype]
    local is_due = record.user and is_met[dtype] and dtype ~= "bool"
      or is_float and (is_met[dtype] or subject.origin == 1)
    taken[#taken + 1] = is_due and dtype or nil
  end
  return taken
end

---Large, tiny and special values, in one direction. A built-in op that only copies needs none, as
---its ordinary values span the dtype's range.
---@param ordinary hop.CheckCase[] of that direction
---@param options hop.CheckOptions
---@return hop.CheckCase[]
local function with_extremes(record, all, ordinary, options)
  local backward, found = ordinary[1] and ordinary[1].settings.backward, {}
  local rule = tolerance.rule(record, backward and "backward" or "forward")
  if not ordinary[1] or rule == "exact" and not record.user then
    return found
  end
  local layout, seed = (options.layouts or layouts.NAMES)[1], first_seed(options)
  local function add(subject, taken, style, input)
    local settings = { dtype = nth(taken, #found), layout = layout, backward = backward }
    settings.values, settings.input, settings.seed = style, input, seed + #ordinary + #found
    found[#found + 1] = new_case("sample", subject, settings)
  end
  for number, subject in ipairs(subjects.small(record, all, THOROUGH_SIZE)) do
    local taken = dtypes_for_extremes(record, subject, layout, ordinary, options)
    local size, inputs =
      samples.size(record, subject.sample), subjects.open_inputs(record, subject.sample)
    local is_thorough = options.full or size <= THOROUGH_SIZE and number <= THOROUGH
    local runs = math.max(#taken, math.min(math.ceil(ENOUGH_ELEMENTS / size), MOST_RUNS))
    local styles = size <= LARGE and extremes.names_for(record.domain) or FOR_LONG_AXES
    for _, style in ipairs(taken[1] and (record.user or size <= SMALL) and styles or {}) do
      for _ = 1, is_thorough and (number == 1 and runs or #taken) or 1 do
        add(subject, taken, style)
      end
      for _, input in ipairs(is_thorough and inputs[2] and inputs or {}) do
        add(subject, taken, style, input)
      end
    end
  end
  for _, subject in ipairs(all) do
    local taken = dtypes_for_extremes(record, subject, layout, ordinary, options)
    local is_due = subject.values == "positive" and subjects.open_inputs(record, subject.sample)[1]
    for _, style in ipairs(is_due and taken[1] and not backward and FOR_LONG_AXES or {}) do
      add(subject, taken, style)
    end
  end
  return found
end

---Both directions against the references, and the refusals.
---@param record hop.Record
---@param options hop.CheckOptions
---@param left_out table<string, integer> counts, by reason, the variations that cannot be made
---@return hop.CheckCase[]
function cases.check(record, options, left_out)
  local all = subjects.all(record, options, left_out)
  local forward = in_direction(record, all, false, options)
  local backward = record.backward and in_direction(record, all, true, options) or {}
  local found = array.append(array.append({}, forward), backward)
  for origin, sample in ipairs(found[1] and record.errors or {}) do
    local dtype = check.dtypes(record, false, sample)[1]
    found[#found + 1] = new_case("refusal", { sample = sample, origin = origin }, { dtype = dtype })
  end
  array.append(found, with_extremes(record, all, forward, options))
  return array.append(found, with_extremes(record, all, backward, options))
end

---Differences show that the backward is right in float64. That it is the same in other dtypes and
---layouts completes the proof.
---@param record hop.Record
---@param options hop.CheckOptions
---@param left_out table<string, integer> as for `cases.check`
---@return hop.CheckCase[]
function cases.gradcheck(record, options, left_out)
  if not record.backward then
    return {}
  end
  local all, differenced = subjects.all(record, options, left_out), {}
  local function add(subject, style)
    if check.dtypes(record, true, subject.sample)[1] then
      local seed = first_seed(options) + #differenced + 1
      local settings = { seed = seed, order = not style and options.order or nil, values = style }
      differenced[#differenced + 1] = new_case("gradient", subject, settings)
    end
  end
  for _, subject in ipairs(all) do
    add(subject)
  end
  local small, rule = subjects.small(record, all, THOROUGH_SIZE), tolerance.rule(record, "backward")
  for number = 1, (record.user or rule ~= "exact") and math.min(#small, THOROUGH) or 0 do
    local size = samples.size(record, small[number].sample)
    for _, style in ipairs(size <= SMALL and FOR_DIFFERENCES or {}) do
      for _ = 1, number == 1 and math.min(math.ceil(ENOUGH_ELEMENTS / 2 / size), MOST_RUNS) or 1 do
        add(small[number], style)
      end
    end
  end
  local ordinary = record.reference and in_direction(record, all, true, options) or {}
  local found = array.append(array.append({}, ordinary), differenced)
  return array.append(found, with_extremes(record, all, ordinary, options))
end

return cases
