-- Refuses a user's record that hop could not use, before any call or check trips over it.
local array = require "hop.array"
local dtypes = require "hop.dtypes"
local values = require "hop.values"

local describe = values.describe

local FIELD_TYPES = {
  name = "string",
  inputs = "table",
  constants = "table",
  lists = "table",
  optional = "table",
  options = "table",
  tensor_options = "table",
  compose = "function",
  forward = "function",
  backward = "function",
  kernels = "table",
  needs = "table",
  reference = "function",
  reference_backward = "function",
  dtypes = "table",
  domain = "table",
  result_dtypes = "function",
  rounds = "table",
  ulps = "table",
  wraps = "boolean",
  samples = "table",
  errors = "table",
  bytes = "function",
}

local DIRECTIONS = { "forward", "backward" }

local function refuse(message, ...)
  values.refuse("op", message, ...)
end

local function need_name(what, name)
  if type(name) ~= "string" or not name:find "^[%a_][%w_]*$" then
    refuse("%s must be letters, digits and underscores, got %s", what, describe(name))
  end
end

---Refuses any of `names` that is not `allowed`.
local function need_among(what, names, allowed)
  for _, name in ipairs(names) do
    if not array.contains(allowed, name) then
      refuse("%s has %s, which is none of %s", what, describe(name), table.concat(allowed, ", "))
    end
  end
end

local function joined(first, second)
  return array.append(array.append({}, first), second)
end

local function validate_fields(record)
  need_among("the record", values.sorted_keys(record), values.sorted_keys(FIELD_TYPES))
  need_name(
    "name",
    type(record.name) == "string" and record.name:match "^extra%.(.*)" or record.name
  )
  for field, wanted in pairs(FIELD_TYPES) do
    local required = field == "inputs"
      or field == "forward" and not (record.kernels or record.compose)
    if type(record[field]) ~= wanted and (required or record[field] ~= nil) then
      refuse("%s's %s must be a %s, got %s", record.name, field, wanted, describe(record[field]))
    end
  end
  if record.compose and record.forward then
    refuse("%s has both a forward and a compose; give one", record.name)
  elseif record.compose and record.needs and not record.backward then
    for _, input in ipairs(record.inputs) do
      if not array.contains(record.needs, input) then
        refuse("%s has needs but no backward; one that is derived needs every input", record.name)
      end
    end
  end
end

---A sample has inputs and options side by side, so no two of them may share a name.
local function validate_arguments(record, whose)
  local inputs = values.need_list("op", whose .. "inputs", record.inputs)
  local names = joined(inputs, values.sorted_keys(record.options or {}))
  local seen = {}
  for _, name in ipairs(names) do
    need_name("the name of each of " .. whose .. "inputs and options", name)
    if seen[name] then
      refuse("%sinputs and options name %s twice", whose, name)
    end
    seen[name] = true
  end
  return names
end

local function validate_samples(record, field, names)
  local what = record.name .. "'s " .. field
  for i, sample in ipairs(values.need_list("op", what, record[field] or {})) do
    local which = ("%s[%d]"):format(what, i)
    if type(sample) ~= "table" then
      refuse("%s must be a table, got %s", which, describe(sample))
    end
    for _, input in ipairs(record.inputs) do
      if sample[input] == nil and not (record.optional or {})[input] then
        refuse("%s lacks the input %s", which, input)
      end
    end
    if names then
      need_among(which, values.sorted_keys(sample), joined(names, { "dtypes" }))
    end
  end
end

local function validate_domain(record)
  local domain = record.domain
  local low, high = domain[1], domain[2]
  local is_pair = #values.sorted_keys(domain) == 2
    and type(low) == "number"
    and type(high) == "number"
  if not (is_pair and low < high) then
    local got = require("hop.check.samples").spell(domain)
    refuse("%s's domain must be { low, high } with low below high, got %s", record.name, got)
  end
end

---@param record any
return function(record)
  if type(record) ~= "table" then
    refuse("the record must be a table, got %s", describe(record))
  end
  validate_fields(record)
  if record.domain then
    validate_domain(record)
  end
  local whose = record.name .. "'s "
  validate_samples(record, "samples", validate_arguments(record, whose))
  validate_samples(record, "errors") -- an unknown option may be the very error
  local needable = joined(record.inputs, { "output" })
  for field, allowed in pairs({ needs = needable, dtypes = dtypes.ALL }) do
    need_among(whose .. field, values.need_list("op", whose .. field, record[field] or {}), allowed)
  end
  for field, allowed in pairs({
    constants = record.inputs,
    lists = record.inputs,
    optional = record.inputs,
    tensor_options = values.sorted_keys(record.options or {}),
    rounds = DIRECTIONS,
    ulps = DIRECTIONS,
  }) do
    need_among(whose .. field, values.sorted_keys(record[field] or {}), allowed)
  end
  for name, is_optional in pairs(record.optional or {}) do
    if is_optional and (record.lists or {})[name] then
      refuse("%s%s is a list, which cannot be optional; let it be empty", whose, name)
    end
  end
end
