-- Right calls of every op, from the samples of the records, as plain data. So whatever is built on
-- these covers a new op as soon as that has a record.
local check = require "hop.check"
local core = require "hop.core"
local hop = require "hop"
local op = require "hop.op"
local samples = require "hop.check.samples"
local values = require "hop.values"

---@class spec.OpCall
---@field name string in `hop`, or as "extra.pdist"
---@field arguments any[] ends with the options. Each tensor is a { shape, dtype, values }.
---@field defaults table<string, any> of the options
---@field has_backward boolean

local MOST_SAMPLES, MOST_ELEMENTS = 4, 400

local op_calls = {}

local function described(value)
  if hop.is_tensor(value) then
    return { shape = value.shape, dtype = value.dtype, values = value:flatten():totable() }
  elseif type(value) ~= "table" then
    return value
  end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = described(item)
  end
  return copy
end

---The inputs and options of a record's small samples, those with the most options first.
---@return { inputs: any[], options: table }[]
local function small_samples(record)
  local ranked, found = {}, {}
  for position, sample in ipairs(record.samples) do
    local size = samples.size(record, sample)
    local rank = (size > 1 and 0 or 1e6) - 1000 * #values.sorted_keys(sample) + position
    ranked[rank] = size <= MOST_ELEMENTS and sample or nil
  end
  for _, rank in ipairs({ values.unpack(values.sorted_keys(ranked), 1, MOST_SAMPLES) }) do
    local dtypes = check.dtypes(record, false, ranked[rank])
    local dtype = table.concat(dtypes, " "):match "float32" or dtypes[#dtypes]
    local inputs, options = check.arguments(record, ranked[rank], { dtype = dtype, device = "cpu" })
    for i = 1, #record.inputs do
      inputs[i] = inputs[i] or false
    end
    found[#found + 1] = { inputs = inputs, options = options }
  end
  return found
end

---The inputs of a NAME_backward op say by their names what they take of the forward's call.
local function for_backward(signature, record, sample)
  local arguments = { values.unpack(sample.inputs) }
  arguments[#arguments + 1] = values.merged(sample.options)
  arguments[#arguments][record.saves or "out"] = record.saves and true
  local y, second = record.forward(values.unpack(arguments))
  local named = { dy = y, y = y, indices = second, [record.saves or "second"] = second }
  for i, name in ipairs(record.inputs) do
    named[name] = sample.inputs[i]
  end
  named.shape = (named[signature.name:match "(%a+)_backward"] or sample.inputs[1]).shape
  local backward = { inputs = {}, options = {} }
  for i, input in ipairs(signature.inputs) do
    backward.inputs[i] = named[input.name]
  end
  for _, option in ipairs(signature.options) do
    backward.options[option.name] = sample.options[option.name]
  end
  return backward
end

local function calls_of(name, signature)
  local record, forward_name = op.records[name], name
  while not (record and record.samples) do -- as from conv_weight_backward to conv
    forward_name = assert(forward_name:match "(.*)_", name .. " has no record")
    record = op.records[forward_name]
  end
  local calls, defaults = {}, values.merged(not signature and record.options or nil)
  for _, option in ipairs(signature and signature.options or {}) do
    defaults[option.name] = option.default or false
  end
  for i, sample in ipairs(small_samples(record)) do
    sample = forward_name == name and sample or for_backward(signature, record, sample)
    local arguments =
      described(name == "extra.cartesian_prod" and sample.inputs[1] or sample.inputs)
    arguments[#arguments + 1] = described(sample.options)
    calls[i] = { name = name, arguments = arguments, defaults = defaults }
    calls[i].has_backward = forward_name == name and record.backward ~= nil
  end
  return assert(calls[1] and calls, name .. " has no small sample")
end

local signatures, names = {}, { extra = {} }
for _, signature in ipairs(core.signatures()) do
  signatures[signature.name], names[signature.family] = signature, names[signature.family] or {}
  table.insert(names[signature.family], signature.name)
end
for i, name in ipairs(values.sorted_keys(require "hop.extra")) do
  names.extra[i] = "extra." .. name
end

---The names of the ops, by family.
---@type table<string, string[]>
op_calls.names = names

---@param name string
---@return spec.OpCall[]
function op_calls.of(name)
  return calls_of(name, signatures[name])
end

return op_calls
