-- A case is one row of a benchmark: a sample of an op at a real size, in one direction and dtype.
local array = require "hop.array"
local cells = require "hop.bench.cells"
local conventions = require "hop.bench.conventions"
local csv = require "hop.bench.csv"
local dtypes = require "hop.dtypes"
local labels = require "hop.bench.labels"
local op = require "hop.op"
local samples = require "hop.check.samples"
local values = require "hop.values"

local cases = {}

---@class hop.Case
---@field row integer its place in its table, from 0, and the seed of its values
---@field record hop.Record
---@field direction "fwd"|"bwd"
---@field dtype string
---@field layout string
---@field distribution string of the indices
---@field sample hop.Sample
---@field outline? { shape: integer[], dtype: string }[] the forward's results, once they are known

---@class hop.CaseTensor: hop.SampleTensor
---@field classes? integer makes it a tensor of labels, of so many classes

---The columns that every table of results has, and which an option's column must not repeat.
cases.COLUMNS = { "op", "direction", "dtype", "shape", "layout", "distribution" }
-- stylua: ignore
cases.RESULT_COLUMNS = {
  "device_us", "wall_us", "noise", "launches", "gbps", "copy_share", "cache", "device", "status",
  "message", "old_op", "old_us", "speedup", "lost",
}

---The shapes that a sample gives for an input: none for a constant or a number, several for a list.
---@param record hop.Record
---@param sample hop.Sample
---@param name string
---@return hop.SampleTensor[]
function cases.shapes(record, sample, name)
  local given = sample[name]
  if type(given) ~= "table" or (record.constants and record.constants[name]) then
    return {}
  end
  return record.lists and record.lists[name] and given or { given }
end

---The names of the inputs that are not constants. The column `shape` is that of the first.
---@param record hop.Record
---@return string[]
function cases.tensor_inputs(record)
  local names = {}
  for _, name in ipairs(record.inputs) do
    names[#names + 1] = not (record.constants and record.constants[name]) and name or nil
  end
  return names
end

---How far a sample is from plain matrices of ordinary values.
local function oddity(record, sample)
  local odd = 3 * #values.sorted_keys(sample) + (sample.dtypes and 50 or 0)
  for _, name in ipairs(cases.tensor_inputs(record)) do
    local shapes = cases.shapes(record, sample, name)
    odd = odd
      + (#shapes == 0 and 200 or 0)
      + (#shapes == 1 and shapes[1] ~= sample[name] and 20 or 0)
    for _, shape in ipairs(shapes) do
      local is_index = shape.bound or labels.are_integers(shape)
      odd = odd
        + ((shape.among and not is_index or shape.values) and 100 or 0)
        + (is_index and 0 or (#shape < 2 and 25 or 10) * math.abs(#shape - 2))
      for _, length in ipairs(shape) do
        odd = odd + (length == 0 and 1000 or length == 1 and 30 or math.min(length / 20, 5))
      end
    end
  end
  return odd
end

---The samples of an op, the most typical first. Without any, every input is a square matrix.
---@param record hop.Record
---@return hop.Sample[]
function cases.models(record)
  local typical = conventions.of(record).typical
  local models, rank = {}, {}
  for i, sample in ipairs(typical and { typical } or record.samples or {}) do
    models[i] = values.merged(sample)
    rank[models[i]] = oddity(record, sample) + i / 1000
  end
  table.sort(models, function(a, b)
    return rank[a] < rank[b]
  end)
  if #models == 0 then
    models[1] = {}
    for _, name in ipairs(cases.tensor_inputs(record)) do
      models[1][name] = record.lists and record.lists[name] and { { 4, 4 }, { 4, 4 } } or { 4, 4 }
    end
  end
  return models
end

---The shape that is to `first` as a model's input `name` is to its own first input.
---@return hop.SampleTensor
local function by_analogy(record, models, name, first)
  local class_axis = labels.axis(record, name, #first)
  if class_axis then
    local shape = array.append({}, first) --[[@as hop.SampleTensor]]
    table.remove(shape, class_axis)
    return shape
  end
  for _, model in ipairs(models) do
    local from = cases.shapes(record, model, cases.tensor_inputs(record)[1])[1] or {}
    local other = cases.shapes(record, model, name)[1]
    if other and not other.bound and table.concat(other, " ") == table.concat(from, " ") then
      return first
    elseif other and not other.bound and #from == #first then
      local renamed, shape = { 1 }, {}
      for axis, length in ipairs(from) do
        renamed[length] = first[axis]
      end
      for axis, length in ipairs(other) do
        shape[axis] = renamed[length] or length
      end
      return shape
    end
  end
  local problem = "give %s_shape a column and a value; it does not follow from a shape of rank %d"
  error(problem:format(name, #first), 0)
end

---`shape`, to be filled with values like those of `model`.
local function like(model, shape, first)
  local described = array.append({}, shape) --[[@as hop.SampleTensor]]
  described.within, described.dtype = model.within, model.dtype
  described.among = model.among or labels.are_integers(model) and model.values or nil
  described.bound = shape.bound or model.bound and math.min(math.huge, values.unpack(first))
  return described
end

---How the most typical sample describes an input. Labels are no model for a tensor that cannot be.
local function model_of_input(record, models, name, shape, first)
  local typical = cases.shapes(record, models[1], name)
  if labels.axis(record, name, #first) and not labels.count(record, name, shape, first) then
    for _, model in ipairs(models) do
      local other = cases.shapes(record, model, name)
      if other[1] and not (other[1].bound or other[1].dtype) then
        return other
      end
    end
  end
  return typical
end

---Lets an input of indices or labels span all that they can name, unless it was given a bound.
local function span_all(record, sample, name, first)
  local described, rule = sample[name], conventions.of(record).bound
  local count = rule and rule(sample, name)
    or described.bound and labels.along_option(record, name, sample, first)
    or labels.count(record, name, described, first)
  if type(count) == "number" and described.bound then
    described.bound = count
  elseif type(count) == "number" and count >= 1 and described.dtype then
    described.among, described.within = nil, nil
    described.classes = math.min(count - 1, (select(2, dtypes.range(described.dtype)))) + 1
  end
end

---How the most typical sample that has this tensor among its options describes it.
local function model_of_option(models, name)
  for _, model in ipairs(models) do
    if type(model[name]) == "table" then
      return model[name]
    end
  end
  return {}
end

---Completes a sample that has bare shapes, one for a whole list, and perhaps only the first.
---@param record hop.Record
---@param given hop.Sample
---@return hop.Sample
function cases.complete(record, given)
  local convention, models, names =
    conventions.of(record), cases.models(record), cases.tensor_inputs(record)
  local sample = values.merged(convention.defaults, given)
  if convention.complete then
    convention.complete(sample)
  end
  local first = sample[names[1]]
  for _, name in ipairs(names) do
    local typical = cases.shapes(record, models[1], name)
    if sample[name] == nil and #typical == 0 then
      sample[name] = models[1][name]
      if record.optional and record.optional[name] then
        sample[name] = sample[name] or false
      end
    elseif sample[name] == nil or type(sample[name]) == "table" then
      local shape, list = sample[name] or by_analogy(record, models, name, first), {}
      typical = model_of_input(record, models, name, shape, first)
      for i = 1, math.max(#typical, 1) do
        list[i] = like(typical[i] or {}, shape, first)
      end
      sample[name] = record.lists and record.lists[name] and list or list[1]
      if not shape.bound and sample[name] ~= list then
        span_all(record, sample, name, first)
      end
    end
  end
  for _, name in ipairs(samples.tensor_options(record, sample)) do
    sample[name] = like(model_of_option(models, name), sample[name], first)
  end
  for _, name in ipairs(record.inputs) do
    if sample[name] == nil then
      error(name .. " is empty", 0)
    end
  end
  return sample
end

---The options of a case: every entry of its sample that is not an input. A tensor is its shape.
---@param case hop.Case
---@return table
function cases.options(case)
  local options = values.merged(case.sample)
  for _, name in ipairs(case.record.inputs) do
    options[name] = nil
  end
  for _, name in ipairs(samples.tensor_options(case.record, options)) do
    options[name] = array.append({}, options[name])
  end
  return options
end

---The column of an option or a constant.
---@param name string
---@return string
function cases.column(name)
  local taken =
    table.concat(array.append(array.append({}, cases.COLUMNS), cases.RESULT_COLUMNS), " ")
  return (" " .. taken .. " "):find(" " .. csv.name(name) .. " ", 1, true) and "option_" .. name
    or name
end

---The cells from which a case table would make this case. Options at their defaults are left out.
---@param case hop.Case
---@return table<string, string> texts by column
---@return string[] further the columns beyond `cases.COLUMNS`, in order
function cases.cells(case)
  local record, sample, further = case.record, case.sample, {}
  local texts = { op = record.name, direction = case.direction, dtype = case.dtype, shape = "[]" }
  texts.layout, texts.distribution = case.layout, case.distribution
  local function add(column, value)
    further[#further + 1], texts[column] = column, cells.format(value)
  end
  for _, name in ipairs(record.inputs) do
    local shape = cases.shapes(record, sample, name)[1]
    if not shape then
      add(cases.column(name), sample[name])
    elseif name == cases.tensor_inputs(record)[1] then
      texts.shape = cells.format(shape)
    elseif cells.format(shape) ~= texts.shape or shape.bound or #record.inputs > 2 then
      add(name .. "_shape", shape)
    end
    if shape and shape.bound and not conventions.of(record).complete then
      add(name .. "_bound", shape.bound)
    end
  end
  local options, defaults =
    cases.options(case), op.with_defaults(record, conventions.of(record).defaults)
  for _, name in ipairs(values.sorted_keys(options)) do
    if cells.format(options[name]) ~= cells.format(defaults[name]) then
      add(cases.column(name), options[name])
    end
  end
  return texts, further
end

---What sets a case apart from others of its op, direction and dtype, as `[3, 5] offset=1`.
---@param case hop.Case
---@return string
function cases.arguments(case)
  local texts, further = cases.cells(case)
  local function listed(text)
    return "[" .. text:gsub("[][]", ""):gsub(" ", ", ") .. "]"
  end
  local words = { listed(texts.shape) }
  words[#words + 1] = case.layout ~= "contiguous" and case.layout or nil
  words[#words + 1] = case.distribution ~= "uniform" and case.distribution or nil
  for _, column in ipairs(further) do
    local name, text = column:gsub("_shape$", ""), texts[column]
    local is_list = name ~= column or (type(case.sample[name]) == "table" and text:find " ")
    words[#words + 1] = name .. "=" .. (is_list and listed(text) or text)
  end
  return table.concat(words, " ")
end

---Text that two cases share only if they are the same call. Their descriptions may be ambiguous.
---@param case hop.Case
---@param any_bound? boolean whether calls that differ only in their indices' bounds count as one
---@return string
function cases.key(case, any_bound)
  local texts, parts = cases.cells(case), {}
  for i, column in ipairs(values.sorted_keys(texts)) do
    local is_open = any_bound and column:find "_bound$" and case.sample[column] == nil
    parts[i] = ("%q=%q"):format(column, is_open and "" or texts[column])
  end
  return table.concat(parts)
end

---@param case hop.Case
---@return string
function cases.describe(case)
  return ("%s %s %s %s"):format(case.record.name, case.direction, case.dtype, cases.arguments(case))
end

return cases
