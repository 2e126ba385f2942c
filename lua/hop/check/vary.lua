-- More samples for a user's op, whose own may be too tame: a length of 8 hides a missed tail, a
-- short sum a 16-bit accumulator, and random values all that happens at a tie.
local Trial = require "hop.check.trial"
local array = require "hop.array"
local hop = require "hop"
local samples = require "hop.check.samples"

local vary = {}

-- Both leave the longest tail after vectors of up to 16, and the second after blocks of 256 too.
-- It is also past 2,048, where a float16 sum of values below 1 has stalled.
local ODD, LONG = 47, 2303
local MOST_AXES, MOST_ELEMENTS, FEW_ROWS = 6, 50000, 2

---Nothing is known of an op beyond its samples. So another call is a fair test only if the
---reference takes it, and gives no NaN unless the sample has chosen its own values.
---@param record hop.Record
---@param sample hop.Sample
---@param settings hop.CheckSettings
---@return number? size the elements of its largest input or result, if it is fair
---@return boolean? is_taken whether the op takes it too
function vary.try(record, sample, settings)
  local accepted, trial = pcall(Trial.new, record, sample, settings)
  local results
  if accepted then
    accepted, results = pcall(trial.reference, trial)
  end
  if not accepted or (trial:is_free() and not Trial.has_no_nan(results)) then
    return nil
  end
  local size = samples.size(record, sample)
  for _, result in ipairs(results) do
    size = math.max(size, result:numel())
  end
  local is_taken, why_not = pcall(function()
    trial:forward()
    hop.sync()
  end)
  -- A stray write, or a fault that has killed the device, is no refusal.
  return size, is_taken or Trial.is_stray_write(why_not) or not Trial.is_device_alive()
end

---@return hop.Sample? resized, number? size
local function resize(record, sample, settings, which, axis, length)
  local most = math.max(MOST_ELEMENTS, 3 * samples.size(record, sample))
  for _, resized in ipairs(samples.resized(record, sample, which, axis, length)) do
    if samples.size(record, resized) <= most then
      local size, is_taken = vary.try(record, resized, settings)
      if is_taken then
        return resized, size
      end
    end
  end
  return nil
end

local function shape_of(record, sample, which)
  return select(2, samples.open(record, sample))[which]
end

---The sample with the other axes of one tensor cut, to make room for a long one.
local function narrow(record, sample, settings, which, kept)
  for axis = 1, #shape_of(record, sample, which) do
    local shape = shape_of(record, sample, which)
    if axis ~= kept and shape[axis] > 2 and array.count(shape) > FEW_ROWS * shape[kept] then
      sample = resize(record, sample, settings, which, axis, 2) or sample
    end
  end
  return sample
end

---Lengthens one axis step by step. Where the op refuses a length, it is offered a multiple of its
---own. Each step foretells the size of the next, since a result may grow faster than its inputs.
---@param add fun(sample: hop.Sample, values?: string)
local function lengthen(record, sample, settings, which, axis, add)
  local own = shape_of(record, sample, which)[axis]
  sample = narrow(record, sample, settings, which, axis)
  local length, size, power = own, vary.try(record, sample, settings), 1
  for _, wanted in ipairs(size and size > 0 and { own + 4 - (own + 1) % 4, ODD, LONG } or {}) do
    local room = math.max(math.floor(length * (MOST_ELEMENTS / size) ^ (1 / power)), own + 4)
    wanted = math.min(wanted, room - 1 + room % 2)
    local multiple = own * (2 * math.floor(wanted / own / 2) + 1)
    for _, longer in ipairs({ wanted, multiple }) do
      local resized, grown = nil, nil
      if longer > length then
        resized, grown = resize(record, sample, settings, which, axis, longer)
      end
      if resized and grown then
        add(resized, longer > ODD and "positive" or nil)
        power = math.max(math.log(grown / size) / math.log(longer / length), 1)
        length, size = longer, grown
        break
      end
    end
  end
end

---A sample of our own making.
---@class hop.Variation
---@field sample hop.Sample
---@field values? string as in `hop.CheckSettings`
---@field origin integer the position of the sample that it was made from

---@param record hop.Record
---@param settings_of fun(sample: hop.Sample): hop.CheckSettings under which to try a sample
---@return hop.Variation[]
function vary.all(record, settings_of)
  local variations, axes, seen = {}, 0, {}
  for origin, sample in ipairs(record.samples) do
    local function add(varied, values)
      local key = samples.spell(varied) .. tostring(values)
      if not seen[key] then
        variations[#variations + 1] = { sample = varied, values = values, origin = origin }
        seen[key] = true
      end
    end
    local size, before = samples.size(record, sample), {}
    if size > 1 then
      add(sample, "tied")
      for which, shape in ipairs(select(2, samples.open(record, sample))) do
        for axis = #shape, 1, -1 do
          local aligned = ("%d of %d"):format(#shape - axis, shape[axis])
          if shape[axis] > 1 and axes < MOST_AXES and not before[aligned] then
            axes, before[aligned] = axes + 1, true
            lengthen(record, sample, settings_of(sample), which, axis, add)
          end
        end
      end
    end
  end
  return variations
end

return vary
