-- The samples on which an op is checked: its record's own, and the variations on them.
local array = require "hop.array"
local check = require "hop.check"
local dtypes = require "hop.check.dtypes"
local merged = require("hop.values").merged
local samples = require "hop.check.samples"
local vary = require "hop.check.vary"

local subjects = {}

---@class hop.Subject: hop.Variation
---@field is_varied? boolean

---Those of a sample's dtypes that the options ask for.
---@param record hop.Record
---@param backward? boolean
---@param sample hop.Sample
---@param options hop.CheckOptions
---@return string[]
function subjects.dtypes(record, backward, sample, options)
  local wanted, chosen = options.dtypes or dtypes.ALL, {}
  for _, dtype in ipairs(check.dtypes(record, backward, sample)) do
    chosen[#chosen + 1] = array.contains(wanted, dtype) and dtype or nil
  end
  return chosen
end

---A record's samples, and for a user's op the variations on them.
---@param record hop.Record
---@param options hop.CheckOptions
---@param left_out table<string, integer> counts, by reason, the variations that cannot be made
---@return hop.Subject[]
function subjects.all(record, options, left_out)
  local found = {}
  for origin, sample in ipairs(record.samples) do
    found[origin] = { sample = sample, origin = origin }
  end
  local function settings_of(sample)
    local dtype = subjects.dtypes(record, false, sample, options)[1]
    return { dtype = dtype or check.dtypes(record, false, sample)[1], seed = options.seed }
  end
  for _, variation in ipairs(record.user and vary.all(record, settings_of, left_out) or {}) do
    found[#found + 1] = merged(variation, { is_varied = true })
  end
  return found
end

---The inputs of a sample whose values it leaves open.
---@param record hop.Record
---@param sample hop.Sample
---@return string[]
function subjects.open_inputs(record, sample)
  local names = {}
  for _, name in ipairs(record.inputs) do
    local is_open = false
    for _, tensor in ipairs(select(2, samples.open(record, { [name] = sample[name] }))) do
      local is_picked = tensor.among or tensor.values or tensor.bound
      local is_float = dtypes.FORMATS[tensor.dtype or "float32"]
      is_open = is_open or not is_picked and is_float and array.count(tensor) > 0
    end
    names[#names + 1] = is_open and name or nil
  end
  return names
end

---For each sample, the first that is small and leaves values open, of itself and its variations.
---If none is small, it is the smallest.
---@param record hop.Record
---@param all hop.Subject[]
---@param small number the most elements that count as few
---@return hop.Subject[]
function subjects.small(record, all, small)
  local smallest, sizes, found = {}, {}, {}
  for _, subject in ipairs(all) do
    local origin, size = subject.origin, samples.size(record, subject.sample)
    local is_better = not sizes[origin] or sizes[origin] > small and size < sizes[origin]
    if
      is_better
      and subject.values ~= "shortened"
      and subjects.open_inputs(record, subject.sample)[1]
    then
      smallest[origin], sizes[origin] = subject, size
    end
  end
  for origin in ipairs(record.samples) do
    found[#found + 1] = smallest[origin]
  end
  return found
end

return subjects
